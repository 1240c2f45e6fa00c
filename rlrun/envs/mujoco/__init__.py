"""Gymnasium's MuJoCo tasks, stepped as one threaded batch."""
