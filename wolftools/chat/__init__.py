"""wolf-chat: the terminal front end."""
