"""One file for each thing that a plan can be made for."""
