"""The operator that turns Stowage's resources into node labels, taints and status."""
