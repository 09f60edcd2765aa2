"""The `threadkeep` command."""
