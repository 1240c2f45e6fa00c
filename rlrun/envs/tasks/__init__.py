"""Environments with many tasks, and those that one kind of learning builds on another."""
