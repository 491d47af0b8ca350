"""Deciding which shell commands are harmless, and confining the others."""
