"""The work behind scripts/benchmark. Each module has a `run` that yields its findings."""
