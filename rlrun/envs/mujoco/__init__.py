"""MuJoCo tasks, the user's own and Gymnasium's, stepped as one threaded batch."""
