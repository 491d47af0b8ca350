"""Work that happens with nobody at the keyboard."""
