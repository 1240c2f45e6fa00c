"""Quicker forms of the updates, for the CPU. Most have their gradients worked out by hand.

Read each algorithm in its own file first. The tests hold these to it, update for update.
"""
