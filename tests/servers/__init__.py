"""Real servers, private and on loopback, for the tests and the benchmarks."""
