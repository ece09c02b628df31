"""Figures that follow every pod, and are therefore worked out on a timer: statuses of use, and metrics."""
