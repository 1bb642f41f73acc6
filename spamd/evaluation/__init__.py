"""Measuring the filter. The daemon never imports this package."""
