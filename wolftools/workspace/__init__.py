"""Paths, config, records, safe files, events and the default files."""
