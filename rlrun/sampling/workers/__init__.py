"""Carrying the collector to other processes and machines."""
