"""Whole series, from captures, EVE logs and tables. `inputs` is the way in."""
