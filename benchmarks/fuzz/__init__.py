"""Fuzzing of the project's own parsers."""

import os

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # before anything imports numba
