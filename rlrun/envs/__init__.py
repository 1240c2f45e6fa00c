"""Making environments, and stepping many at once."""
