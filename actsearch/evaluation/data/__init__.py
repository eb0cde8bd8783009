"""Read data sets, and turn them into batches."""
