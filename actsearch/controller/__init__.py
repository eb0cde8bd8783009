"""Strategies that choose which functions a search trains."""
