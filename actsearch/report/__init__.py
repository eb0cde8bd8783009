"""Results as tables for people and for other programs."""
