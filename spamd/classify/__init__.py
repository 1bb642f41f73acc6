"""The three learned stages."""
