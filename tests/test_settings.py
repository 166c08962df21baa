"""Every setting is documented, and the code really reads it."""

import re
import sys
import typing
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import MagicMock

import kinds
import numpy as np
import typer
from builders import edit

import unshallow as us
from unshallow.cli import app
from unshallow.engine import cluster, slurm
from unshallow.errors import Problems
from unshallow.settings.base import Section
from unshallow.settings.study import Cluster, Settings
from unshallow.settings.study_file import read_settings
from unshallow.study.check import check

ROOT = Path(__file__).parents[1]
SOURCE = Path(us.__file__).parent


def section_of(field):
    kinds = (field.annotation, *typing.get_args(field.annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)), None)


SECTIONS = {name: section for name, field in Settings.model_fields.items() if (section := section_of(field))}


def test_every_setting_and_command_is_documented():
    text = (ROOT / "docs/settings.md").read_text()
    pages = dict(re.findall(r"^## ([^\n]*)\n(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL))
    expected = {name: set(section.model_fields) for name, section in SECTIONS.items()}
    expected["Top level"] = set(Settings.model_fields) - {*SECTIONS, "probes", "layers"}
    expected["Commands"] = set(typer.main.get_command(app).commands)
    assert {name: set(re.findall(r"^\| `(\w+)`", pages[name], re.MULTILINE)) for name in expected} == expected


def test_every_setting_is_read_by_code_that_acts_on_it(study, tmp_path, monkeypatch):
    """Reads are recorded on the settings themselves. Validating a setting, or describing it, is no use of it."""
    read = set()

    def recording(section, name):
        caller = Path(sys._getframe(1).f_code.co_filename)
        if caller.is_relative_to(SOURCE) and not caller.match("study_file.py") and not caller.match("report/*"):
            read.add((type(section), name))
        return object.__getattribute__(section, name)

    def unread():
        sections = [Settings, *SECTIONS.values()]
        return {name for section in sections for name in section.model_fields if (section, name) not in read}

    # These are taken by their names: a control's file, and the files that go with a recording.
    source = "".join(path.read_text() for path in SOURCE.rglob("*.py"))
    by_name = {path.stem for path in (SOURCE / "study/controls").glob("*.py")}
    by_name |= {name for line in source.splitlines() if "extras" in line for name in re.findall(r'"(\w+)"', line)}

    by_name |= {"speech_model", "speech_layer"}  # test_sound.py runs these, on a real model

    monkeypatch.setattr(Section, "__getattribute__", recording, raising=False)
    edit(study, "[anatomy]", "[sweep]\nlayers = [1]\n[anatomy]")
    edit(study, "[encoding]", '[encoding]\ncovariates = ["surprisal"]')
    us.run(study, until="encode")
    assert {"confound_columns", "queue"} <= unread()  # so the check can fail

    edit(study, '[corpus]\npath = "corpus.txt"', "")  # the public corpus is looked for instead
    check(study)
    fmri, _ = kinds.write_kind("fmri", tmp_path / "fmri")
    np.save(fmri.parent / "motion.npy", np.load(next(fmri.parent.glob("*bold.npy")))[:, :1])
    edit(fmri, "[encoding]", 'confounds = "motion.npy"\n[encoding]')
    check(fmri)
    edit(fmri, "offset = 1.5", "offset = -40\npartial = true")
    check(fmri)
    check(kinds.write_kind("per-word", tmp_path / "per-word")[0])
    for name in ("distributed.Client", "shutil.which", f"{slurm.__name__}.SLURMCluster"):
        monkeypatch.setattr(name, MagicMock())
    monkeypatch.setattr(slurm, "require_acceptable", MagicMock())
    with ExitStack() as stack:
        cluster.connect(stack, Settings(output=tmp_path, cluster=Cluster(kind="slurm", gpus=1)), None)
    assert unread() - by_name == set()


def test_a_doubled_backslash_or_one_in_a_comment_is_no_mistake(tmp_path):
    (tmp_path / "study.toml").write_text('output = "runs\\\\first"\n# store = "old\\tasks"\n')
    assert read_settings(tmp_path / "study.toml", Problems()).output == tmp_path / "runs" / "first"
