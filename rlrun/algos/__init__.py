"""The algorithms, one to a file, and the parts that they are composed of."""
