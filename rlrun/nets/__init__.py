"""Policies, baselines and their layers."""
