"""What is done with finished runs: reports, export, and a policy for use from Python."""
