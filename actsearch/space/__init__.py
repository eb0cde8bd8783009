"""Operators, expressions, and the spaces that a search explores."""
