"""What the tests and the benchmarks share: robots with known faults, scores, and slow twins."""
