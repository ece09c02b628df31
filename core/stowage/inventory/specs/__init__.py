"""The syntax of Nova's extra specs and image properties. Nothing here knows about hosts."""
