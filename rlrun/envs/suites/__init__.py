"""The standard suites, each an optional extra."""
