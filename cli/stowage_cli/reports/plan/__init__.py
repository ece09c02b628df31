"""A plan, for people and as a resource."""
