"""The epoch loop and everything that it writes."""
