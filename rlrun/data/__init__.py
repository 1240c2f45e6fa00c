"""Stored experience: the replay buffer, and demonstrations."""
