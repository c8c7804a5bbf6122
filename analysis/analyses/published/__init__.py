"""A recording's figures beside those that Howard Oakley published for its chip."""

from collections.abc import Iterator, Sequence
from typing import Unpack

import pandas as pd

from corewatt.analysis.analyses.published.finder import Figure, Finder, Found, Study, read_studies
from corewatt.analysis.dataset.dataset import Dataset
from corewatt.analysis.inputs.machines import cores_by_tier
from corewatt.analysis.inputs.opening import Inputs
from corewatt.analysis.plot.rows import row_chart
from corewatt.analysis.quantities import for_reading
from corewatt.analysis.registry import Shared, analysis
from corewatt.analysis.result import Finding, GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.text import listed, number
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.wording import CREDIT, counted

_CLOSE = 0.05
_PROVES_NOTHING = "The simulator was built from the published figures, so agreement with them proves nothing."


@analysis(
    "Beside the published figures",
    record_with="corewatt sweep full -o REC",
    method=(
        f"Each figure that {CREDIT}, published for the chip is worked out from the recording by the same "
        "method, and scaled to the same number of loops; only stays on a core come from the threads' own "
        "record instead of residency. The published figures have no intervals, so that of a difference is "
        "the recording's alone."
    ),
    estimates={
        "recorded, published": "The two figures; a published range counts as its middle",
        "difference, ratio": "The first against the second",
    },
    charts={
        "ratio": "Each recorded figure against the published one",
    },
)
def published(*inputs: Inputs, **shared: Unpack[Shared]) -> Result:
    """The recording's figures, the published ones for its chip, and the differences."""
    data = Dataset.of(inputs)
    chips = {each.machine.chip for each in data}
    known = read_studies()
    study = next((each for each in known if chips <= set(each.chips)), None)
    if study is None:
        these = " with ".join(sorted(chip or "a machine whose chip is not known" for chip in chips))
        covered = ", ".join(chip for each in known for chip in each.chips)
        message = f"There are no published figures for {these}. There are for: {covered}."
        return Result.without_estimates([Notice("no-published-figures", message)])

    finder = Finder(data)
    found = [(figure, finder.find(figure)) for figure in study.figures]
    groups = [_beside(figure, own) for figure, own in found if own]
    notices = list(_caveats(data, study, finder, found))
    if not groups:
        return Result.without_estimates(notices)
    groups[0].warnings += notices
    simulated = any(each.simulated for each in data)
    caption = f"Published figures: {CREDIT}." + (f" {_PROVES_NOTHING}" if simulated else "")
    bars = [(group.group, "Recorded", group.estimates["ratio"]) for group in groups]
    axis = "Recorded against published (×)"
    charts = row_chart(
        "ratio", "Beside the published figures", axis, bars, reference=1, caption=caption, form="dots"
    )
    return Result(groups, _table(groups), charts, [_finding(groups, simulated)])


def _beside(figure: Figure, found: Found) -> GroupResult:
    own, count = found
    theirs = figure.middle
    # No published figure can be negative, though a slope through noise can be.
    if theirs > 0:
        own = own.bounded()
    estimates = {
        "recorded": own,
        "published": Estimate(theirs, unit=figure.unit),
        "difference": own - theirs,
        "ratio": own.scaled(1 / theirs, "×"),
    }
    details = {"credit": CREDIT, "published_range": figure.value if isinstance(figure.value, list) else None}
    return GroupResult(figure.what, count, estimates=estimates, details=details)


def _caveats(
    data: Dataset,
    study: Study,
    finder: Finder,
    found: Sequence[tuple[Figure, Found | None]],
) -> Iterator[Notice]:
    shown = [figure for figure, own in found if own]
    if lacking := [figure for figure, own in found if not own]:
        plans = list(dict.fromkeys(figure.plan for figure in lacking))
        yield Notice(
            "figures-not-recorded" if shown else "missing-data",
            f"The data holds no counterpart to {len(lacking)} of the {len(found)} published figures. "
            f"To record them: corewatt sweep PLAN -o REC, for each PLAN of {', '.join(plans)}.",
        )
    if not shown:
        return
    if any(each.simulated for each in data):
        yield Notice("proves-nothing", f"This data is simulated. {_PROVES_NOTHING}")
    fast_cores = cores_by_tier(data[0]).get(0)
    if study.fast_cores and fast_cores not in (None, study.fast_cores):
        message = f"The published chip had {study.fast_cores} P cores, and this one has {fast_cores}."
        yield Notice("unlike-method", message)
    if any(figure.how == "staircase" for figure in shown) and finder.unlabelled:
        yield Notice(
            "unlike-method",
            "The published frequencies are for steady float or neon threads, and what ran here is not known. "
            "Bursty work runs at other frequencies.",
        )
    if any(
        figure.how in ("curve", "scaling") or "gpu" in figure.where.get("kernels", ()) for figure in shown
    ):
        yield Notice(
            "unlike-method",
            "The published compression was by Apple Archive, and the GPU load was Blender. Other tools give "
            "other figures.",
        )


def _distance(group: GroupResult) -> float:
    return abs(group.estimates["ratio"].value - 1)


def _measured(groups: Sequence[GroupResult]) -> list[GroupResult]:
    """An interval that reaches zero neither agrees with a figure nor departs from it."""
    return [group for group in groups if group.estimates["recorded"].low != 0]


def _close(groups: Sequence[GroupResult]) -> int:
    return sum(_distance(group) <= _CLOSE for group in _measured(groups))


def _finding(groups: Sequence[GroupResult], simulated: bool) -> Finding:
    close = _close(groups)
    headline = (
        f"Of {counted(len(groups), 'figure')} set beside those of {CREDIT}, {close} "
        f"{'is' if close == 1 else 'are'} within {_CLOSE:.0%}"
        + (", which for simulated data proves nothing." if simulated else ".")
    )
    return Finding(headline, "ratio", list(_furthest(groups)))


def _furthest(groups: Sequence[GroupResult]) -> Iterator[str]:
    measured = _measured(groups)
    for group in sorted(measured, key=_distance, reverse=True)[:5]:
        own, theirs = group.estimates["recorded"], group.estimates["published"]
        unit, size = for_reading(own.unit, 0)
        span = " to ".join(number(each / size) for each in group.details["published_range"] or [theirs.value])
        yield (
            f"{group.group}: {own.scaled(1 / size, unit)} here against {span} published, "
            f"{own.value / theirs.value - 1:+z.1%}."
        )
    if unsure := [group.group for group in groups if group not in measured]:
        yield f"Too uncertain here to agree or disagree: {listed(unsure)}."


def _table(groups: Sequence[GroupResult]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "figure": group.group,
            "unit": group.estimates["recorded"].unit,
            **{name: each.value for name, each in group.estimates.items()},
            "difference_low": group.estimates["difference"].low,
            "difference_high": group.estimates["difference"].high,
            "n": group.n,
            "published_by": CREDIT,
        }
        for group in groups
    )
