"""Sender authentication and DNS lists."""
