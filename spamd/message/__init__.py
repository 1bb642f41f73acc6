"""Bytes to a bounded, decoded Message."""
