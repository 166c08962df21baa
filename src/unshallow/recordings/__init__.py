"""Word timings, signals, epochs and electrodes."""
