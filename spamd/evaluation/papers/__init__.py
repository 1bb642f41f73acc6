"""The experiments of the two papers, run on the classes that the daemon uses."""
