"""Tables long enough for like runs to share their memory, and studies of many logs."""

import json

import numpy as np
import pandas as pd
import pytest

import corewatt
from corewatt import analyze
from tests.support.planted import planted, samples

MARKS = 40_000


@pytest.fixture(scope="module")
def marked():
    """Marks of a second each, in turns: `prompt` draws 2 W for 10 tokens, and `answer` 6 W for 5."""
    number = np.arange(MARKS)
    is_answer = number % 2 == 1
    counts = [json.dumps({"counts": {"tokens": tokens}}) for tokens in (10, 5)]
    runs = pd.DataFrame(
        {"run": number, "trial": number, "role": "mark", "start_s": 1.0 * number, "end_s": number + 1.0}
    ).assign(label=np.where(is_answer, "answer", "prompt"), details=np.tile(counts, MARKS // 2))
    return planted(samples=samples(MARKS, 1.0, cpu_power_mw=np.where(is_answer, 6000.0, 2000.0)), runs=runs)


def test_a_large_group_has_its_cost_and_lists_every_run(marked):
    answer = analyze.energy(marked, by="label", per="tokens")["answer"]
    assert (answer.n, answer.values["energy_per_unit_j"]) == (MARKS // 2, pytest.approx(1.2))
    listed = answer.to_dict()["details"]["runs"]
    assert isinstance(listed, list) and len(listed) == len(answer.details["runs"]) == MARKS // 2
    assert listed[-1] == answer.details["runs"][-1]
    assert (listed[-1]["run"], listed[-1]["energy_j"]) == ("answer at 39,999.0 s", pytest.approx(6))


def test_a_cell_of_a_long_table_can_be_changed_alone(marked):
    table = corewatt.table(marked)
    assert table.groupby("label").energy_j.mean().to_dict() == pytest.approx({"answer": 6, "prompt": 2})
    table.loc[0, "seconds"] = 9.0
    assert table.seconds.tolist() == [9.0, *[1.0] * (MARKS - 1)]


def test_many_logs_side_by_side_lead_with_their_range_on_one_screen():
    logs = [planted(samples=samples(20, cpu_power_mw=1000.0 * watts)) for watts in range(2, 14)]
    result = analyze.compare(logs)
    assert result.findings[0].startswith("Over 12 inputs, each taken whole, mean power runs from 2.00 W in")
    assert "to 13.0 W in" in result.findings[0] and "--by" in result.findings[1]
    assert len(repr(result).splitlines()) <= 30


def test_marks_that_all_differ_keep_their_own_factors_and_counts_around_an_idle_run():
    number = np.arange(MARKS // 2 + 1)
    details = [
        json.dumps(
            {"factors": {"request": request, "model": "ab"[request % 2]}, "counts": {"tokens": tokens}}
        )
        for request, tokens in zip(number.tolist(), (1 + number % 2).tolist(), strict=True)
    ]
    runs = pd.DataFrame({"run": number, "trial": number, "start_s": 1.0 * number, "end_s": number + 1.0})
    runs = runs.assign(role=np.where(number == 100, "idle", "mark"), label="answer", details=details)
    recording = planted(samples=samples(len(number), 1.0, cpu_power_mw=6000.0), runs=runs)
    table = corewatt.table(recording)
    assert table.request.tolist() == np.delete(number, 100).tolist()
    assert (table.tokens == 1 + table.request % 2).all()
    result = analyze.energy(recording, by="model", per="tokens")
    assert [group.values["energy_per_unit_j"] for group in result.results] == pytest.approx([6, 3])
    assert result.chart("runs").table.groupby("group").value.max().tolist() == pytest.approx([6, 3])
