"""From overrides and YAML files to a checked config, and what its keys mean."""
