"""What the agent remembers, and the index over it."""
