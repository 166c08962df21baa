"""`unshallow probe`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unshallow.commands.arguments import DeviceName, TrustRemoteCode


def probe(
    models: Annotated[list[str], Argument(help="Hugging Face names or folders.")],
    out: Annotated[Path, Option(help="The folder for the tables and the report.")] = Path("probes"),
    sets: Annotated[
        list[str] | None, Option("--set", help="A known set, a path, or LEVEL=either. Repeat, shallow to deep.")
    ] = None,
    sample: Annotated[
        list[str] | None, Option(help="Pairs to use of each task: N, or LEVEL=N. May be repeated.")
    ] = None,
    data_folder: Annotated[Path | None, Option(help="A folder that holds the public sets.")] = None,
    epsilon: Annotated[float, Option(help="A level saturates once no later layer gains this much.")] = 0.01,
    seed: Annotated[int, Option(help="Decides the sample and the folds.")] = 0,
    device: DeviceName = "auto",
    trust_remote_code: TrustRemoteCode = False,
) -> None:
    """Probe one model or a family. By default, on the paper's five sets."""
    from unshallow.study.family import family_settings, probe_family

    options = {"output": out, "data_folder": data_folder, "seed": seed, "device": device}
    tables = probe_family(models, family_settings(sets or [], sample or [], epsilon, options), trust_remote_code)
    shown = tables["saturation"].drop(columns=["set", "above_chance", "chance"])
    print(
        shown.round(3).to_string(index=False, na_rep="-"),
        f"\nA probe at chance has no layer.\nReport: {out / 'report.html'}",
    )
