"""Other tools read a folder of unlike recordings as one dataset: other chips, sources and releases."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corewatt
from corewatt.collector.ingest.importer import import_log
from corewatt.collector.ingest.recovery import repair
from corewatt.collector.model.schema import SCHEMAS
from tests.support import logs
from tests.support.simulated import record_trials

FIXTURES = Path(__file__).parents[1] / "fixtures"
TABLES = ["samples", "clusters", "cores", "dvfs", "runs", "tasks"]
NEEDS_PYARROW_19 = pytest.mark.skipif(
    int(pa.__version__.partition(".")[0]) < 19, reason="Dask cannot read an empty table through pyarrow 18"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    # By name, the stored ones, which lack columns, lie between the others.
    for name, chip in (("a.cw", "m1"), ("z.cw", "m4-pro")):
        record_trials(folder / name, ["float:threads=2,seconds=1"], chip, idle_s=0)
    for stored in FIXTURES.glob("*.cw"):
        shutil.copytree(stored, folder / stored.name)
    with corewatt.record(folder / "timings.cw", source="none") as session, session.mark("work"):
        pass
    unlike_logs = {
        "intel": logs.INTEL_PLIST,
        "tasks-plist": logs.COALITIONS_PLIST,
        "tasks-text": logs.COALITIONS_TEXT,
        "meter": "time_s,power_w\n0,5\n1,6\n2,7\n",
    }
    for name, log in unlike_logs.items():
        (folder / name).write_bytes(log if isinstance(log, bytes) else log.encode())
        import_log(folder / name, folder / f"{name}.cw")
    return folder


def by_polars(pattern):
    import polars as pl

    return pl.scan_parquet(str(pattern)).collect().to_pandas()


def by_dask(pattern):
    import dask.dataframe as dd

    return dd.read_parquet(str(pattern)).compute()


def each_by_polars(paths):
    import polars as pl

    return pl.concat(map(pl.scan_parquet, paths), how="diagonal").collect().to_pandas()


def each_by_dask(paths):
    import dask.dataframe as dd

    return dd.concat([dd.read_parquet(path) for path in paths]).compute()


def assert_whole(frame, folder, table):
    """Every recording's rows are there, with every value of every column."""
    stored = [pq.read_table(path) for path in folder.glob(f"*/{table}.parquet")]
    counts = {rows["recording_id"][0].as_py(): len(rows) for rows in stored if len(rows)}
    assert counts and frame.recording_id.value_counts().to_dict() == counts
    assert frame.count().to_dict() == {
        name: sum(len(rows) - rows[name].null_count for rows in stored if name in rows.column_names)
        for name in SCHEMAS[table].names
    }


@pytest.mark.parametrize("read", [each_by_polars, pytest.param(each_by_dask, marks=NEEDS_PYARROW_19)])
def test_file_by_file_they_read_whatever_release_wrote_each(folder, read):
    # Two tables that have gained columns, and one that only some recordings have.
    for table in ("samples", "runs", "tasks"):
        assert_whole(read(sorted(map(str, folder.glob(f"*/{table}.parquet")))), folder, table)


@pytest.fixture(scope="module")
def repaired(folder, tmp_path_factory):
    copy = shutil.copytree(folder, tmp_path_factory.mktemp("repaired"), dirs_exist_ok=True)
    for recording in copy.glob("*.cw"):
        repair(recording)
    return copy


@pytest.mark.parametrize("read", [by_polars, pytest.param(by_dask, marks=NEEDS_PYARROW_19)])
def test_one_pattern_reads_them_once_repair_has_given_all_the_same_columns(repaired, read):
    for table in TABLES:
        assert_whole(read(repaired / "*" / f"{table}.parquet"), repaired, table)


def test_repair_stores_what_opening_an_earlier_recording_gives(folder, repaired):
    for stored in FIXTURES.glob("*.cw"):
        before, after = corewatt.open(folder / stored.name), corewatt.open(repaired / stored.name)
        for table in ("samples", "runs"):
            known = before.read(table).dropna(axis=1, how="all")
            assert after.read(table)[known.columns].equals(known)
        assert repair(after.path) == []
