"""The `darkloom` command."""
