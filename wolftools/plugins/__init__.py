"""The code of the shipped capabilities. It uses the public API alone."""
