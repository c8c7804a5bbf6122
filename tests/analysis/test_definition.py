import inspect
import json
from dataclasses import replace
from typing import Unpack

import pytest

import corewatt
from corewatt.analysis import analyses, registry
from corewatt.analysis.dataset import needs
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from tests.support import planted
from tests.support.sound_results import codes


@analysis(
    "Count", needs=[needs.CPU_POWER], record_with="corewatt sweep quick", method="Counts.", estimates={}
)
def count(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    total = sum(recording.count("samples") for recording in Dataset.of(inputs))
    estimates = {"windows": Estimate(total, se=float("nan"))}
    return Result([GroupResult("<i>all</i>", total, float("nan"), estimates)])


def powered(windows, **machine):
    recording = planted.planted(samples=planted.samples(windows, 1.0, cpu_power_mw=1.0))
    recording.manifest.machine = replace(recording.machine, **machine)
    return recording


def test_like_machines_pool_and_the_same_data_counts_once():
    first = powered(3)
    result = count(first, [powered(4), first])
    assert result.results[0].n == 7
    assert codes(result) == ["duplicate-input"]


def test_two_parts_of_one_recording_both_count():
    whole = powered(10)
    assert count(whole.select(0, 2), whole.select(5, 10)).results[0].n == 7


def test_unlike_machines_pool_only_when_asked():
    inputs = [powered(3, chip="M1"), powered(4, chip="M4")]
    with pytest.raises(corewatt.CorewattError, match=r"M1.*M4.*--pool"):
        count(inputs)
    assert codes(count(inputs, pool=True)) == ["unlike-machines"]


def test_simulated_and_measured_data_are_unlike():
    measured = powered(3)
    measured.manifest.simulated = False
    with pytest.raises(corewatt.CorewattError, match="simulated"):
        count(measured, powered(3))


def test_mixed_os_builds_are_pointed_out():
    assert codes(count(powered(3, os_build="1"), powered(3, os_build="2"))) == ["mixed-inputs"]


def test_missing_data_names_the_plan_and_gives_no_estimate():
    result = count(planted.planted(samples=planted.samples(3)))
    assert not result.supported
    assert "no CPU power. To record it: corewatt sweep quick" in result.warnings[0].message


def test_the_json_has_null_where_there_is_no_number():
    printed = json.loads(json.dumps(count(powered(3)).to_dict(), allow_nan=False))
    assert (printed["schema_version"], printed["analysis"]) == (1, "count")
    assert printed["inputs"][0]["simulated"] is True
    assert printed["results"][0]["r2"] is None
    assert printed["results"][0]["estimates"] == {
        "windows": {"value": 3, "low": None, "high": None, "unit": "", "basis": None, "se": None, "df": None}
    }


def test_a_label_stays_text_in_the_notebook_repr():
    shown = count(powered(3))._repr_html_()
    assert "&lt;i&gt;all" in shown
    assert "SIMULATED" in shown


@pytest.mark.parametrize("name", analyses.names())
def test_every_analysis_is_a_function_under_its_own_name(name):
    function, definition = getattr(corewatt.analyze, name.replace("-", "_")), registry.find(name)
    assert (inspect.isfunction(function), bool(function.__doc__), definition.name) == (True, True, name)
    options = [option.name for option in definition.options]
    assert list(inspect.signature(function).parameters) == list(
        dict.fromkeys(["inputs", *options, "where", "pool", "sidecar", "columns", "by"])
    )


def test_an_empty_log_is_left_out_by_name():
    result = count(powered(3, chip="M1"), planted.planted(topology=[]))
    assert (result.results[0].n, codes(result)) == (3, ["empty-input"])
