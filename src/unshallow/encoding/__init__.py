"""Designs, held-out scores and their nulls."""
