"""Every release must open `format-1.cw`, a simulated M1. If this fails, fix the code, never the fixture."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import corewatt

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1.cw"
ROWS = {"samples": 11, "clusters": 22, "cores": 88, "dvfs": 1166, "runs": 3, "threads": 2, "placements": 2}


@pytest.mark.parametrize("left_out", ["nothing", "*.parquet"])
def test_it_opens_whole_from_its_tables_and_from_its_raw_log(tmp_path, left_out):
    copy = shutil.copytree(FIXTURE, tmp_path / "copy.cw", ignore=shutil.ignore_patterns(left_out))
    recording = corewatt.open(copy)
    assert (recording.simulated, recording.status, recording.machine.chip) == (True, "complete", "M1")
    for table, count in ROWS.items():
        stored = pd.read_parquet(FIXTURE / f"{table}.parquet")
        assert len(stored) == count
        pd.testing.assert_frame_equal(recording.read(table, list(stored.columns)), stored)


def test_it_can_still_be_analysed():
    energy = corewatt.analyze.energy(FIXTURE)
    assert energy["work"].estimates["seconds"].value == pytest.approx(0.6)
    assert corewatt.open(FIXTURE).samples.cpu_power_mw.sum() == pytest.approx(13486.3214)
