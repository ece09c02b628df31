"""Turns what the OpenStack client prints into Stowage's resources."""
