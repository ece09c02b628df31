"""One module for each subcommand; each exposes a click command named `command`."""
