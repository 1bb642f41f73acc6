"""A Message to numbers."""
