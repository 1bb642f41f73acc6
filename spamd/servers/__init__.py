"""The daemon: its listeners and its processes."""
