"""What the learning plugins share.

The modules here take a flow to its features, a model's score and an alert. Beside them:

- `labelled`: captures and tables with labels, to train and judge a detector on
- `series`: reading a whole series from a capture, an EVE log or a table
- `tracking`: following a series with a forecasting method
- `commands`: `evaluate`, `forecast`, and what the `train` commands have in common
"""
