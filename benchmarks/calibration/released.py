"""Runs `encode` of another release on the same arrays. UNSHALLOW_RELEASED names its `src` folder."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr


def released_results(problems):
    """Each problem is (features, responses, arguments that are arrays, other arguments)."""
    with tempfile.TemporaryDirectory() as folder:
        for number, (features, responses, arrays, options) in enumerate(problems):
            levels = {f"level_{name}": values for name, values in features.items()}
            np.savez(Path(folder) / f"{number:04}.npz", responses=responses, **levels, **arrays, **options)
        environment = os.environ | {"PYTHONPATH": os.environ["UNSHALLOW_RELEASED"]}
        subprocess.run([sys.executable, __file__, folder], env=environment, check=True)
        return [xr.load_dataset(path) for path in sorted(Path(folder).glob("*.nc"))]


if __name__ == "__main__":
    import unshallow

    for path in sorted(Path(sys.argv[1]).glob("*.npz")):
        given = {name: value if value.ndim else value.item() for name, value in np.load(path).items()}
        features = {name[6:]: given.pop(name) for name in list(given) if name.startswith("level_")}
        unshallow.encode(features, **given).drop_vars("left_out").to_netcdf(path.with_suffix(".nc"))
