"""One file for each source of features that a setting can ask for. Every file here is found by `all_sources`."""
