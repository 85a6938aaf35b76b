"""Networks, and where their files come from."""
