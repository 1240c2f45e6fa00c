"""The short trial before a run's first epoch, which learns how to treat its environment."""
