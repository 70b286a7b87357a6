"""`evaluate`, `forecast`, and what the `train` commands have in common."""
