"""What --force may replace, and outputs that get in each other's way."""

import shutil

import pytest
from matplotlib.figure import Figure

import corewatt
from corewatt.analysis import analyses, registry
from corewatt.analysis.tables import write_csv
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.store import outputs, raw

MEASURE = ["measure", "--source", "simulate:m1", "-r", "2", "float:loops=1e8"]
WRITERS = {
    "table.csv": ["analyze", "energy", "run.cw", "--csv"],
    "figure.svg": ["analyze", "energy", "run.cw", "--plot"],
    "figure.pdf": ["analyze", "energy", "run.cw", "--plot"],
    "figure.png": ["analyze", "energy", "run.cw", "--size", "column", "--plot"],
    "groups.md": ["analyze", "compare", "run.cw", "--by", "threads", "--export-markdown"],
    "wide.csv": ["export", "run.cw", "--format", "csv", "-o"],
    "run.pftrace": ["export", "run.cw", "--format", "perfetto", "-o"],
    "page.html": ["explore", "run.cw", "-o"],
    "measured.json": [*MEASURE, "--export-json"],
    "measured.csv": [*MEASURE, "--export-csv"],
    "measured.md": [*MEASURE, "--export-markdown"],
    "gate.md": [*MEASURE, "--fail-if", "energy_j>1000", "--export-markdown"],
}
OTHERS_FILES = {
    "csv": "log,group,label,repeat,seconds,energy_j\na.txt,q4,first,0,2,5\n",
    "json": '{\n  "schema_version": 1,\n  "name": "my-package"\n}\n',
    "md": "| Command | Runs |\n| :-- | --: |\n| `make` | 10 |\n\n# My notes on this table\n",
    "html": "<!doctype html>\n<title>Timeline of my life</title>\n",
    "pftrace": "\nprint('a source file')\n",
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return corewatt.sweep("quick", tmp_path_factory.mktemp("quick") / "run.cw", source="simulate:m1")


@pytest.fixture
def run(recorded, tmp_path):
    return shutil.copytree(recorded.path, tmp_path / "run.cw")


def test_a_forgotten_name_does_not_turn_a_log_into_a_table(cli, run, tmp_path):
    log = b"".join(raw.read_stream(raw.stream_path(run, 0)))
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_bytes(log)
    done = cli("analyze", "energy", "--force", "--csv", "a.txt", "b.txt", status=1)
    assert "a.txt already exists and is no CSV table of corewatt's" in done.stderr
    assert (tmp_path / "a.txt").read_bytes() == log


@pytest.mark.parametrize("name", WRITERS)
def test_force_replaces_an_earlier_output_and_no_other_file_of_its_format(cli, run, tmp_path, name):
    output = tmp_path / name
    if text := OTHERS_FILES.get(output.suffix[1:]):
        output.write_text(text)
    else:
        Figure(figsize=(7, 3), dpi=200).savefig(output)
    before = output.read_bytes()
    assert "not even --force" in cli(*WRITERS[name], name, "--force", status=1).stderr
    assert output.read_bytes() == before

    output.unlink()
    cli(*WRITERS[name], name)
    output.chmod(0o600)
    first = output.stat()
    cli(*WRITERS[name], name, "--force")
    assert output.stat().st_ino != first.st_ino
    assert output.stat().st_mode == first.st_mode


def test_a_table_does_not_replace_a_saved_baseline(cli, run, tmp_path):
    cli(*MEASURE, "--export-json", "main.json")
    before = (tmp_path / "main.json").read_bytes()
    cli("analyze", "energy", "run.cw", "--csv", "main.json", "--force", status=1)
    assert (tmp_path / "main.json").read_bytes() == before


def test_any_table_of_corewatts_may_replace_any_other(tmp_path):
    with corewatt.record(tmp_path / "varied.cw", source="simulate:m1") as session:
        for options in ("threads=1", "threads=2", "threads=3", "threads=4", "demote=1"):
            session.run(f"float:seconds=2,{options}")
        session.run("float:seconds=1", "float:threads=2,seconds=1")
    recording = session.recording
    path = tmp_path / "table.csv"
    tables = [registry.find(name).function(recording).table for name in analyses.ready_made()]
    tables += [schema.empty_table().to_pandas() for schema in SCHEMAS.values()]
    for table in tables:
        with outputs.new_file(path, True) as draft:
            write_csv(table, draft)
        assert path.read_text().partition("\n")[0] == ",".join(table.columns)


@pytest.mark.parametrize("force", [False, True])
def test_of_two_files_written_at_once_the_second_is_refused(cli, run, tmp_path, force):
    export = ["export", "run.cw", "--format", "csv", "-o", "out.csv", "--force"]
    if force:
        cli(*export)
    with (
        pytest.raises(CorewattError, match="Another process wrote"),
        outputs.new_file(tmp_path / "out.csv", force) as draft,
    ):
        draft.write_text("sample,recording_id\n")
        cli(*export, "--table", "runs")
    assert (tmp_path / "out.csv").read_text().startswith("run,")


@pytest.mark.parametrize("force", [False, True])
def test_of_two_folders_written_at_once_the_second_is_refused(cli, run, tmp_path, force):
    export = ["export", "run.cw", "--format", "csv", "--table", "runs", "-o", "out", "--force"]
    if force:
        cli(*export)
    with (
        pytest.raises(CorewattError, match="Another process wrote"),
        outputs.new_folder(tmp_path / "out", "export", force) as draft,
    ):
        (draft / "runs.csv").write_text("second")
        cli(*export)
    assert (tmp_path / "out/runs.csv").read_text().startswith("run,")


def test_a_sweep_does_not_replace_a_file_that_its_plan_reads(cli, run, tmp_path):
    plan = '[[experiment]]\nload = [{ kernel = "compress", file = "run.cw/samples.parquet" }]\n'
    (tmp_path / "plan.toml").write_text(plan)
    before = (run / "samples.parquet").read_bytes()
    done = cli("sweep", "plan.toml", "--source", "simulate:m1", "-o", "run.cw", "--force", status=2)
    assert "The input is part of run.cw" in done.stderr
    assert (run / "samples.parquet").read_bytes() == before


@pytest.mark.parametrize(
    "command",
    [
        *(WRITERS[name] for name in ("table.csv", "wide.csv", "run.pftrace", "page.html", "measured.json")),
        [*MEASURE, "-o"],
        ["report", "run.cw", "-o"],
        ["record", "--source", "simulate:m1", "--duration", "1", "-o"],
    ],
    ids=" ".join,
)
def test_an_output_in_a_loop_of_links_is_named_as_such(cli, run, tmp_path, command):
    (tmp_path / "loop").symlink_to("loop")
    for output in ("loop", "loop/inside.csv"):
        assert "loop of symbolic links" in cli(*command, output, status=1).stderr


def test_a_measurement_does_not_replace_a_file_that_its_load_reads(cli, run):
    before = (run / "samples.parquet").read_bytes()
    done = cli(*MEASURE, "compress:file=run.cw/samples.parquet", "-o", "run.cw", "--force", status=2)
    assert "The input is part of run.cw" in done.stderr
    assert (run / "samples.parquet").read_bytes() == before
