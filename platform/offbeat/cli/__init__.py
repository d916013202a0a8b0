"""The `offbeat` command."""
