# Trust region policy optimisation: the largest natural-gradient step within a KL limit.
defaults:
  - _trust_region
  - _value_network@_global_
