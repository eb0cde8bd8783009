"""Runs: the search loop, re-evaluation, and the runner that they share."""
