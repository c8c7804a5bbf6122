"""`record --tasks`."""

import pytest

import corewatt
from corewatt.collector.model.errors import UsageError
from tests.support.in_process import invoke
from tests.support.powermetrics_stand_in import install, read_truth


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_tasks_are_sampled_only_when_asked_for(tmp_path):
    arguments = ["record", "--powermetrics", install(tmp_path), "-i", "0.02", "--samples", 3]
    invoke(*arguments, "-o", "plain")
    invoke(*arguments, "-o", "rec", "--tasks")
    assert corewatt.open("plain").tasks.empty
    workers = corewatt.open("rec").tasks.query("name == 'worker'")
    assert workers.coalition.tolist() == [7] * 3
    assert workers.p_core_pct.tolist() == [100] * 3
    assert "--show-process-amp" in read_truth(tmp_path)[0][1]["arguments"]


@pytest.mark.parametrize("source", ["none", "linux", "simulate:m4-pro"])
def test_other_sources_say_that_they_have_no_tasks(source):
    with (
        pytest.raises(UsageError, match="cannot sample processes"),
        corewatt.record(source=source, tasks=True),
    ):
        pass
