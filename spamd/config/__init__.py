"""Validated settings, and where to find them."""
