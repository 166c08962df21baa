"""Recordings of every kind: their channels, their events and their responses."""
