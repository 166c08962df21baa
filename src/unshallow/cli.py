"""The `unshallow` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from unshallow.errors import UnshallowError, suggest
from unshallow.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
StudyFile = Annotated[Path, Argument(help="The study file.")]
DeviceName = Annotated[str, Option(help="auto, cpu, cuda or mps.")]


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, Option("--version", help="Show the version.")] = False) -> None:
    """Separate a language model's lexicon, syntax, meaning and reasoning, and map each onto brain recordings."""
    if version:
        print(__version__)


@app.command()
def demo(out: Path = Path("unshallow-demo")) -> None:
    """Run the whole chain on a small real model and simulated recordings."""
    from unshallow.demo.run import run_demo

    print(f"{run_demo(out)}\nReport: {out / 'report.html'}")


@app.command()
def init(
    path: StudyFile = Path("study.toml"), preset: Annotated[str, Option(help="default or podcast.")] = "default"
) -> None:
    """Write a commented study file."""
    from importlib.resources import files

    if preset not in (presets := ("default", "podcast")):
        raise UnshallowError(f"preset {preset!r} is unknown. {suggest(preset, presets)}")
    if path.exists() or path.is_symlink():
        raise UnshallowError(f"{path} exists already. Name another file.")
    path.write_bytes((files("unshallow.study") / "templates" / f"{preset}.toml").read_bytes())
    print(f"Wrote {path}. Next: unshallow check {path}")


@app.command()
def check(study: StudyFile) -> None:
    """Check every input, and say what a run will need."""
    from unshallow.study.check import check

    print("\n".join(check(study)))


@app.command()
def run(
    study: StudyFile,
    until: Annotated[str, Option(help="probe, disentangle, embed, encode or report.")] = "report",
    scheduler: Annotated[str | None, Option(help="The address of a running Dask scheduler.")] = None,
) -> None:
    """Run what is not yet done of a study."""
    from unshallow.study.run import run

    output = run(study, until=until, scheduler=scheduler)
    print(f"Report: {output / 'report.html'}" if until == "report" else f"Results: {output}")


@app.command()
def probe(
    models: Annotated[list[str], Argument(help="Hugging Face names or folders.")],
    out: Path = Path("probes"),
    sets: Annotated[
        list[str] | None, Option("--set", help="A known set, a path, or LEVEL=either. Repeat, shallow to deep.")
    ] = None,
    sample: Annotated[
        list[str] | None, Option(help="Pairs to use of each task: N, or LEVEL=N. May be repeated.")
    ] = None,
    data_folder: Annotated[Path | None, Option(help="A folder that holds the public sets.")] = None,
    epsilon: float = 0.01,
    seed: int = 0,
    device: DeviceName = "auto",
    trust_remote_code: bool = False,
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


@app.command()
def fetch(
    name: Annotated[
        str, Argument(help="A probe set, rev16, podcast, destrieux, or a study file for all that it needs.")
    ],
    participant: Annotated[list[str] | None, Option(help="For podcast: one of 01 to 09. May be repeated.")] = None,
    recordings: Annotated[str, Option(help="For podcast: high-gamma, raw or none.")] = "high-gamma",
    out: Annotated[Path | None, Option(help="A data folder, in place of the cache.")] = None,
) -> None:
    """Download a public set, verified."""
    from unshallow.datasets.fetch import fetch
    from unshallow.study.prefetch import fetch_atlas, fetch_study

    if name.endswith(".toml"):
        fetch_study(Path(name))
        print(f"{name} can now run without a network.")
        return
    print(fetch(name.lower(), out, participants=participant, recordings=recordings))
    if name.lower() == "podcast":
        fetch_atlas()


@app.command()
def simulate(
    study: StudyFile,
    out: Annotated[Path, Option(help="A new folder.")],
    participants: Annotated[int, Option(min=1, max=99)] = 3,
    channels: Annotated[int, Option(min=2, help="For each participant.")] = 24,
    strength: Annotated[float, Option(min=0, help="An effect's size, against noise of about 1.")] = 0.6,
) -> None:
    """Write recordings with known effects for a study's words."""
    from unshallow.study.simulate import simulate

    print(
        "Wrote simulated recordings. Next: unshallow run "
        f"{simulate(study, out, participants, channels, strength) / 'study.toml'}"
    )


@app.command()
def embed(
    maps: Annotated[Path, Argument(help="A run's maps.safetensors.")],
    text: Annotated[Path, Argument(help="A .txt file, or word timings in any format.")],
    out: Annotated[Path, Option(help="A .nc or .safetensors file.")] = Path("embeddings.nc"),
    model: Annotated[str | None, Option(help="Where the maps' model is, if it has moved.")] = None,
    device: DeviceName = "auto",
    trust_remote_code: bool = False,
) -> None:
    """Turn a text into word embeddings with saved maps."""
    from unshallow.study.export import embed_file

    print(f"Wrote {out}: {embed_file(maps, text, out, model, device, trust_remote_code)} (word, level, dim)")


@app.command()
def compare(
    first: Annotated[Path, Argument(help="A run's output folder.")],
    second: Annotated[Path, Argument(help="Another's.")],
    out: Annotated[Path | None, Option(help="Also write the claims to this TSV file.")] = None,
) -> None:
    """Say which conclusions hold in both of two runs."""
    from unshallow.io.ownership import require_replaceable, write_owned
    from unshallow.io.writing import table_bytes
    from unshallow.study.compare import compare_runs

    if out:
        require_replaceable(out)
    claims, text = compare_runs(first, second)
    print(text)
    if out:
        write_owned(out, table_bytes(claims))


@app.command()
def cache(
    study: Annotated[Path | None, Argument(help="A study file, for its store.")] = None,
    prune: Annotated[bool, Option("--prune", help="Delete the study's superseded work.")] = False,
    clear: Annotated[bool, Option("--clear", help="Delete all stored work that no other study needs.")] = False,
    remove: Annotated[str | None, Option(help="Delete a downloaded set.")] = None,
) -> None:
    """Show the space that downloads and a study's store take, or free it."""
    from unshallow.study.space import manage_space

    print("\n".join(manage_space(study, prune, clear, remove)))


def main() -> None:
    try:
        app()
    except (UnshallowError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Lower memory_gb in the study file. Finished tasks are kept.")
