"""Search with any training code that a user has."""
