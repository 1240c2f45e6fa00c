"""The updates of PPO, SAC and TD3 for MLPs on the CPU, with their gradients worked out by hand.

Read each algorithm in its own file first. The tests hold these to it, update for update.
"""
