"""What release 0.1.0 wrote still opens, and its numbers still come out.

`fixtures/format1` was written by that release: an `encoding.nc` for each study of `kinds.py`, and the output
folder of a study on a tiny random model. All recordings were simulated.
"""

import json
import shutil
from pathlib import Path

import kinds
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from builders import invoke

import unshallow as us
from unshallow.io.result_files import read_result_table
from unshallow.io.writing import table_bytes, write_table

FIXTURES = Path(__file__).parent / "fixtures/format1"
OUTPUT = FIXTURES / "output"


@pytest.mark.parametrize("protocol", ["calibrated", "paper"])
@pytest.mark.parametrize("kind", kinds.KINDS)
def test_a_studys_numbers_equal_the_first_releases(kind, protocol, kind_study):
    found = kind_study(kind, protocol)[2].dataset
    expected = xr.load_dataset(FIXTURES / f"{kind}-{protocol}.nc")
    if protocol == "calibrated":  # its tests have changed since; its r has not
        expected = expected[[name for name in ("r", "fold_r", "penalty", "evidence", "ceiling") if name in expected]]
    xr.testing.assert_allclose(found[list(expected)], expected, rtol=1e-3, atol=1e-4)


def test_an_output_folder_opens_whole():
    results = us.Results.load(OUTPUT)
    xr.testing.assert_identical(results.dataset, xr.load_dataset(OUTPUT / "encoding.nc"))
    xr.testing.assert_identical(results.controls["shifted_text"], xr.load_dataset(OUTPUT / "controls/shifted_text.nc"))
    assert results.provenance == json.loads((OUTPUT / "provenance.json").read_text())
    written = {path.stem: path.read_bytes() for path in (OUTPUT / "tables").iterdir()}
    assert {name: table_bytes(table) for name, table in results.tables.items()} == written
    np.testing.assert_allclose(us.channel_table(results.dataset).peak_r, results.tables["channels"].peak_r, atol=1e-6)
    assert us.latencies(results.dataset).estimate.notna().any()
    assert "syntax predicts some channels" in invoke("compare", OUTPUT, OUTPUT)


def test_maps_and_embeddings_give_what_they_gave():
    maps = us.Maps.load(OUTPUT / "maps.safetensors")
    states = np.arange(96, dtype="f4").reshape(3, 4, 8) / 50
    np.testing.assert_allclose(maps.transform(states), np.load(FIXTURES / "transformed.npy"), atol=1e-6)
    assert xr.load_dataarray(OUTPUT / "embeddings/story.nc").level.values.tolist() == [*maps.levels, "full"]


def test_a_new_run_knows_the_old_files_for_its_own(study):
    shutil.copytree(OUTPUT, study.parent / "old")
    study.write_text('output = "old"\nstore = "results/store"\n' + study.read_text())
    assert not us.Results.load(us.run(study, until="encode")).controls
    assert not (study.parent / "old/controls").exists()


def test_a_later_format_and_a_foreign_folder_are_refused(tmp_path):
    with pytest.raises(us.UnshallowError, match="not the output folder"):
        us.Results.load(tmp_path)
    later = json.loads((OUTPUT / "provenance.json").read_text()) | {"format": 99}
    (tmp_path / "provenance.json").write_text(json.dumps(later))
    with pytest.raises(us.UnshallowError, match="update Unshallow"):
        us.Results.load(tmp_path)


def test_names_come_back_from_a_table_as_typed(tmp_path):
    names = ["01", "1e5", "null", "n/a", "=1+1", "'=1", "'tis", '"', "a\tb", ""]
    table = pd.DataFrame({"channel": names, "r": [np.nan, *range(9)], "responsive": True})
    write_table(table, tmp_path / "a.tsv")
    pd.testing.assert_frame_equal(read_result_table(tmp_path / "a.tsv"), table)
