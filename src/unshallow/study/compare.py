"""Two finished runs side by side."""

from pathlib import Path

import pandas as pd

from unshallow.analysis.conclusions import agreement, compare
from unshallow.engine.provenance import read_provenance
from unshallow.errors import UnshallowError, blaming

_LABELS = dict.fromkeys(["participant", "channel", "level", "minus", "area"], str)


def _tables(folder: Path) -> dict[str, pd.DataFrame]:
    paths = {name: folder / "tables" / f"{name}.tsv" for name in ("channels", "levels", "latencies", "regions")}
    if not paths["levels"].is_file():
        raise UnshallowError(f"{folder} is not the output folder of a run that reached the encode stage.")
    with blaming(folder):
        return {
            name: pd.read_csv(path, sep="\t", dtype=_LABELS, keep_default_na=False, na_values=["n/a"])
            for name, path in paths.items()
            if path.is_file()
        }


def _describe(folder: Path) -> str:
    provenance = read_provenance(folder)
    model = (provenance.get("model") or {}).get("name", "own features")
    simulated = ", simulated recordings" * bool(provenance.get("simulated"))
    return f"{folder} ({model}, {provenance.get('settings', {}).get('protocol')} protocol{simulated})"


def compare_runs(first: Path, second: Path) -> tuple[pd.DataFrame, str]:
    """The claims of both runs, and the comparison in words."""
    ours, theirs = _tables(first), _tables(second)
    claims, channels = compare(ours, theirs), agreement(ours["channels"], theirs["channels"])
    parts = [f"First:  {_describe(first)}\nSecond: {_describe(second)}"]
    parts.append(claims.to_string(index=False) if len(claims) else "Neither run finds anything.")
    parts.append(
        f"Responsive channels:\n{channels.to_string(index=False)}" if len(channels) else "The runs share no channel."
    )
    return claims, "\n\n".join(parts)
