"""The database. Only a run's driver writes to it."""
