"""Messages in, observations out."""
