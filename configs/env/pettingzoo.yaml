# PettingZoo's parallel games, with several agents. Needs the pettingzoo extra.
_target_: rlrun.parts.PettingZoo
id: mpe/simple_spread-v4
share_policy: true  # agents with the same spaces share a policy; false gives each its own
agent_identity: true  # a shared policy also sees which of its agents it is, one-hot
