# A baseline that is a network, unless something else chooses one.
defaults:
  - optional _rewards_for@_global_: ${baseline}
  - override /baseline: mlp
