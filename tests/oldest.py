"""Prints pip constraints that hold each dependency at its lower bound.

An argument such as `torch==2.13.0` overrules one.
"""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [requirement for group in project["optional-dependencies"].values() for requirement in group]
bounds = [requirement.split(">=") for requirement in [*project["dependencies"], *extras] if ">=" in requirement]
versions = {name.partition("[")[0]: version for name, version in bounds}
versions |= dict(argument.split("==") for argument in sys.argv[1:])
for name, version in versions.items():
    print(f"{name}=={version}")
