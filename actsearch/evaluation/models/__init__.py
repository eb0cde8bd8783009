"""The built-in networks. Each asks a factory for its activation sites."""
