"""The command line: argument parsing and printing only."""

from actsearch.cli.main import main

__all__ = ["main"]
