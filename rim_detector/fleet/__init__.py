"""Many robots and runs together: which places are bad, which robots, and since when."""
