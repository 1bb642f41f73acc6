"""Protocol codecs: bytes to events and back, with no sockets."""
