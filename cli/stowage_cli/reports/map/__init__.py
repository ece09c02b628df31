"""Zones, aggregates, hosts and groups, in the terminal or as a web page."""
