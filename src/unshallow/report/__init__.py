"""Figures and the page. Nothing here computes a result."""
