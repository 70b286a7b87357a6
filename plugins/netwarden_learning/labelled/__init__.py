"""Examples with labels, from captures and tables. `inputs` is the way in."""
