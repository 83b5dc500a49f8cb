"""The `gridlm` command."""
