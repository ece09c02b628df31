"""The only part of the core that talks to the API server."""
