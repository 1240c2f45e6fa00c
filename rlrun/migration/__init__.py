"""`rlrun import`: models of Stable-Baselines3, and settings of its RL Zoo."""
