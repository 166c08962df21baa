"""Every setting of a study file, and the reading of that file. `docs/settings.md` explains them."""
