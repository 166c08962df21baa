"""`unshallow compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from unshallow.errors import UnshallowError

if TYPE_CHECKING:
    from unshallow.results import Results


def compare(
    first: Annotated[Path, Argument(help="A run's output folder.")],
    second: Annotated[Path, Argument(help="Another's.")],
    out: Annotated[Path | None, Option(help="Also write the claims to this TSV file.")] = None,
) -> None:
    """Say which conclusions hold in both of two runs."""
    from unshallow.analysis import conclusions
    from unshallow.io.ownership import require_replaceable, write_owned
    from unshallow.io.writing import table_bytes

    if out:
        require_replaceable(out)
    ours, theirs = _load(first), _load(second)
    claims = conclusions.compare(ours.tables, theirs.tables)
    shared = conclusions.agreement(ours.tables["channels"], theirs.tables["channels"])
    print(f"First:  {first} ({_describe(ours)})\nSecond: {second} ({_describe(theirs)})\n")
    print(claims.to_string(index=False) if len(claims) else "Neither run finds anything.")
    print(f"\nResponsive channels:\n{shared.to_string(index=False)}" if len(shared) else "\nThe runs share no channel.")
    if out:
        write_owned(out, table_bytes(claims))


def _load(folder: Path) -> "Results":
    from unshallow.results import Results

    results = Results.load(folder)
    if not results.has_encoding:
        raise UnshallowError(f"{folder} is not the output folder of a run that reached the encode stage.")
    return results


def _describe(results: "Results") -> str:
    model = results.provenance["model"]
    parts = [model["name"] if model else "own features", f"{results.dataset.protocol} protocol"]
    if results.provenance["simulated"]:
        parts.append("simulated recordings")
    return ", ".join(parts)
