"""The model-and-tools loop."""
