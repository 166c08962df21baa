"""Simulated recordings with known effects."""
