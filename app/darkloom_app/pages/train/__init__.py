"""The Train page: starts a run and follows it."""
