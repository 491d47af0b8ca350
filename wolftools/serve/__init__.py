"""The HTTP daemon and its web page."""
