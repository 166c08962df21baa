"""Feature spaces, and the sources that make them."""
