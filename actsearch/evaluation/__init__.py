"""Data, models, recipes and the trainer of a child network."""
