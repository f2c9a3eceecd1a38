"""Arrays in, regions out."""
