"""Running MovePlans, one at a time."""
