"""Comparing runs: grouping them, ranking the groups and showing the result."""
