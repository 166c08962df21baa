"""The demo: its own generated story, corpus and probe pairs, and simulated recordings."""
