"""Small networks in NumPy, over views of the torch weights, and differentiated by hand.

At these sizes the cost is per call, and a NumPy call costs a fraction of one that autograd records.
"""
