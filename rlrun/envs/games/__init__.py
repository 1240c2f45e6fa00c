"""PettingZoo's parallel games, in which several agents act at once.

`game` shows a whole game as one Gymnasium environment, so that it is sampled, saved, filmed and
evaluated as any other. `roles` says which agents share a policy, and which columns of the game's
rows are each one's own. `factory` is `env=pettingzoo`.
"""
