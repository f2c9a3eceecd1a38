"""Standing faults: what is wrong with a robot everywhere. Start at `diagnosis`."""
