"""Functions with no state of their own. Some move the parameters that they are given."""
