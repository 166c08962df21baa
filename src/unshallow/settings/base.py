"""What all sections of the settings share."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
)


def locate(path: str | Path, folder: Path) -> Path:
    """A path as the study file gives it: `~` and `$VARIABLES` expand, and the rest is relative to the file."""
    expanded = os.path.expandvars(str(path).replace("\\", "/"))
    if expanded.startswith("$"):
        raise ValueError(f"the environment variable in {str(path)!r} is not set")
    return Path(os.path.normpath(folder / Path(expanded).expanduser()))


def _located(path: Path, info: ValidationInfo) -> Path:
    return locate(path, (info.context or {}).get("folder", Path.cwd()))


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _label(value: Any) -> Any:
    return str(value) if isinstance(value, int) else value


Place = Annotated[Path, AfterValidator(_located)]
Label = Annotated[str, BeforeValidator(_label)]
AnyCase = BeforeValidator(_lower)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
