"""The queries in docs/export.md, run as printed on a folder of 1,000 recordings."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.cases import thorough
from tests.support.simulated import record_trials

CHIPS = ["m1", "m1-pro", "m3-pro", "m4-pro"]
MANUAL = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")


def names_after(library, folder):
    """Runs the example that imports that library."""
    (code,) = [
        code for code in re.findall("```python\n(.*?)```", MANUAL, re.S) if f"import {library}" in code
    ]
    with contextlib.chdir(folder):
        exec(code, names := {})
    return names


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    return [record_trials(folder / chip, ["float:threads=2,seconds=1"], chip, idle_s=0) for chip in CHIPS]


def uncompressed(path):
    """A Parquet file's bytes, in which an id can be replaced by another as long."""
    sink = pa.BufferOutputStream()
    pq.write_table(pq.read_table(path), sink, compression="none")
    return sink.getvalue().to_pybytes()


@pytest.fixture(scope="module")
def thousand(tmp_path_factory, originals):
    """Each original 250 times, under new ids."""
    root = tmp_path_factory.mktemp("thousand")
    for first, original in enumerate(originals):
        tables = {name: uncompressed(original.path / f"{name}.parquet") for name in ["samples", "clusters"]}
        for number in range(first, 1000, len(originals)):
            folder = root / "recordings" / f"{number}.cw"
            folder.mkdir(parents=True)
            (folder / "recording.json").write_text(
                json.dumps({**original.manifest.to_dict(), "id": f"{number:032x}"})
            )
            for name, data in tables.items():
                renamed = data.replace(original.id.encode(), b"%032x" % number)
                (folder / f"{name}.parquet").write_bytes(renamed)
    return root


@pytest.mark.parametrize("library", ["polars", thorough("dask")])
def test_polars_and_dask_sum_the_energy_of_each_recording(thousand, originals, library):
    energy = names_after(library, thousand)["energy"]
    by_id = dict(energy.iter_rows() if library == "polars" else energy.items())
    expected = [(each.samples.cpu_power_mw * each.samples.elapsed_s).sum() / 1000 for each in originals]
    assert [by_id[name] for name in sorted(by_id)] == pytest.approx(expected * 250)


def test_duckdb_joins_tables_and_machines_across_all_recordings(thousand, originals):
    expected = []
    for each in originals:
        busy = each.clusters.query("tier == 0 and active_pct >= 99 and freq_mhz > 0")
        expected.append(
            (each.machine.chip, True, 250, pytest.approx(np.average(busy.freq_mhz, weights=busy.elapsed_s)))
        )
    assert names_after("duckdb", thousand)["busy"] == expected


def test_every_chip_stores_each_table_with_the_same_columns_and_types(originals):
    for table in originals[0].path.glob("*.parquet"):
        schemas = [pq.read_schema(each.path / table.name) for each in originals]
        assert all(schema == schemas[0] and "recording_id" in schema.names for schema in schemas)
