"""The public sets by name: their files, addresses and checks."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

_GITHUB = "https://raw.githubusercontent.com"
_COMPS = f"{_GITHUB}/kanishkamisra/comps/main/data/comps/"


@dataclass(frozen=True)
class Dataset:
    """Files without a checksum are checked by shape: together they must read as `items` items."""

    folder: str
    address: str
    names: tuple[str, ...] = ()
    items: int | None = None
    archive: str | None = None
    stand_ins: tuple[str, ...] = ()  # what may stand in, in a user's own folder
    separator: str = "/"  # between the folders of a file's path, in an address

    def checksums(self) -> dict[str, str | None]:
        known = {name: digest for name, digest in _checksums().items() if name.startswith(f"{self.folder}/")}
        return {name.partition("/")[2]: digest for name, digest in known.items()} or dict.fromkeys(self.names)


_COMPS_BASE = Dataset("comps", _COMPS, names=("comps_base.jsonl",), items=49_340)
PROBE_SETS = {
    "blimp": Dataset(
        "blimp", f"{_GITHUB}/alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1/", stand_ins=("*.jsonl",)
    ),
    "comps-base": _COMPS_BASE,
    "comps-nonce": _COMPS_BASE,  # its items are built from that file when it is read
    "comps-wugs": Dataset("comps", _COMPS, names=("comps_wugs.jsonl",), items=13_896),
    "comps-wugs-dist": Dataset(
        "comps", _COMPS, names=("comps_wugs_dist-before.jsonl", "comps_wugs_dist-in-between.jsonl"), items=27_792
    ),
    "prontoqa": Dataset(
        "prontoqa",
        f"{_GITHUB}/asaparov/prontoqa/0a6412b6fddf46324a1cb96e066dd7b3d89b87d6/",
        names=tuple(
            f"gpt_textdavinci002_5hop{order}{ontology}.log"
            for order in ("", "_preorder")
            for ontology in ("", "_falseontology", "_trueontology")
        ),
        archive="model_outputs_v1.zip",
        stand_ins=("*5hop*.log",),
    ),
    "winogrande": Dataset(
        "winogrande",
        "https://storage.googleapis.com/ai2-mosaic/public/winogrande/",
        names=("train_debiased.jsonl", "dev.jsonl"),
        archive="winogrande_1.1.zip",
        stand_ins=("train_l.jsonl", "dev.jsonl"),
    ),
}
DATASETS = PROBE_SETS | {
    "rev16": Dataset(
        "rev16",
        f"{_GITHUB}/revdotcom/speech-datasets/2f1a8f00bc2bd72e57a459c7ac8dae4041e3e078/rev16/",
        stand_ins=("*.nlp",),
    ),
    # The release whose checksums are kept. OpenNeuro's S3 bucket would serve the latest.
    "podcast": Dataset("ds005574", "https://openneuro.org/crn/datasets/ds005574/snapshots/1.0.2/files/", separator=":"),
}
REASONING_SETS = ("comps-wugs-dist", "comps-nonce", "prontoqa", "winogrande")


@cache
def _checksums() -> dict[str, str]:
    return dict(map(str.split, (files(__package__) / "checksums.txt").read_text().splitlines()))


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unshallow"
    return Path(os.environ.get("UNSHALLOW_CACHE") or default).expanduser().absolute()
