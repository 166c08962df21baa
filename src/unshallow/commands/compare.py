"""`unshallow compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from unshallow.errors import UnshallowError

if TYPE_CHECKING:
    import pandas as pd

    from unshallow.results import Results


def compare(
    first: Annotated[Path, Argument(help="A run's output folder.")],
    second: Annotated[Path, Argument(help="Another's.")],
    out: Annotated[Path | None, Option(help="Also write the claims to this TSV file.")] = None,
    levels: Annotated[Path | None, Option(help="Write each level's difference in r to this TSV file.")] = None,
    channels: Annotated[Path | None, Option(help="Write each channel's difference in r to this TSV file.")] = None,
) -> None:
    """Test the difference in r between two runs, and say which conclusions hold in both."""
    from unshallow import comparison
    from unshallow.io.ownership import require_replaceable, write_owned
    from unshallow.io.writing import table_bytes

    paths = [path.resolve() for path in (out, levels, channels) if path]
    if len(set(paths)) < len(paths):
        raise UnshallowError("--out, --levels and --channels must name different files.")
    for path in filter(None, (out, levels, channels)):
        require_replaceable(path)
    ours, theirs = comparison.results_of(first), comparison.results_of(second)
    found = comparison.compare(ours, theirs)
    if found.not_paired and (levels or channels):
        raise UnshallowError(f"there are no differences in r to write. {found.not_paired}")

    print(f"First:  {first} ({_describe(ours)})\nSecond: {second} ({_describe(theirs)})\n")
    if found.not_paired:
        print(f"Held-out r is not compared. {found.not_paired}\n")
    else:
        print(f"Held-out r, second less first, with a 95% interval:\n{_text(found.levels)}\n")
    print(_text(found.claims) if len(found.claims) else "Neither run finds anything.")
    if len(found.agreement):
        print(f"\nResponsive channels:\n{_text(found.agreement)}")
    for wanted, table in ((out, found.claims), (levels, found.levels), (channels, found.channels)):
        if wanted:
            simulated = ours.provenance["simulated"] or theirs.provenance["simulated"]
            write_owned(wanted, table_bytes(table.assign(simulated=True) if simulated else table))


def _text(table: "pd.DataFrame") -> str:
    return table.to_string(index=False, float_format="{:.3g}".format, na_rep="")


def _describe(results: "Results") -> str:
    model = results.provenance["model"]
    parts = [model["name"] if model else "own features", f"{results.dataset.protocol} protocol"]
    if results.provenance["simulated"]:
        parts.append("simulated recordings")
    return ", ".join(parts)
