"""Conversations as append-only trees."""
