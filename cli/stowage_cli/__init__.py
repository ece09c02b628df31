"""The `stowage` command."""
