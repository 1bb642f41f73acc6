"""The parts of `spamd-train`."""
