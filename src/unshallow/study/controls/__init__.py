"""One file for each control, named as its setting under `[controls]`."""
