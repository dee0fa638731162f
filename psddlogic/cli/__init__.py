"""The `psddlogic` command."""
