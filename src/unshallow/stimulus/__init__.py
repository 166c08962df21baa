"""Words, stories, and the clocks on which they are laid."""
