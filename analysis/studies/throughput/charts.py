"""The figures of the `throughput` analysis."""

from collections.abc import Sequence

from corewatt.analysis.core.chart import Chart
from corewatt.analysis.core.result import GroupResult
from corewatt.analysis.figures import style
from corewatt.analysis.figures.grouped_bars import Bar
from corewatt.analysis.figures.panels import MOST_SERIES
from corewatt.analysis.figures.rows import row_chart
from corewatt.analysis.figures.words import runs_note, short_labels, span

_OF_REFERENCE = "Of one thread on the reference's fastest core (%)"
#: For each placement, the name of its figure of chips, and where its threads ran.
_PLACES = {
    "fastest": ("chips", "on the fastest cores"),
    "spilt": ("chips-spilt", "on slower cores at full speed"),
    "background": ("chips-background", "in the background"),
}


def by_setting(
    groups: Sequence[GroupResult], compared: Sequence[GroupResult], yardstick: str, reference: str
) -> list[Chart]:
    """`compared` are the groups that are not themselves the yardstick."""
    kinds = {each.details["cores"]: each.details["kind"] for each in groups if each.estimates}
    labels = short_labels(each.details["workload"] for each in groups)

    def chart(
        name: str, title: str, axis: str, key: str, among: Sequence[GroupResult], mark: float | None = 100
    ) -> list[Chart]:
        drawn = _having(among, key)
        settings = {each.details["cores"] for each in drawn}
        colours = style.shades_by_kind({label: kind for label, kind in kinds.items() if label in settings})
        caption = (f"Reference: {reference}. " if name == "reference" else "") + runs_note(
            each.n for each in drawn
        )
        bars = _bars(drawn, key, "cores")
        return row_chart(name, title, axis, bars, colours=colours, mark=mark, caption=caption, labels=labels)

    against = _against_reference(_having(groups, "of_reference_core_pct"))
    return [
        *chart("reference", against, _OF_REFERENCE, "of_reference_core_pct", groups),
        *chart("relative", _slower_cores(compared), f"Of {yardstick} (%)", "of_fastest_pct", compared),
    ] or chart("rates", "Throughput", "Rate for each thread (Mloops/s)", "gross_rate", groups, None)


def by_chip(groups: Sequence[GroupResult], reference: str) -> list[Chart]:
    """Of each chip's fewest threads in each placement. A chip keeps its colour in all of them."""
    key = "of_reference_core_pct"
    known = _having(groups, key)
    chips = dict.fromkeys(each.details["chip"] for each in known)
    colours = {
        chip: style.compared_look(place)[0] for place, chip in enumerate(chips) if len(chips) <= MOST_SERIES
    }
    charts = []
    for placement, (name, where) in _PLACES.items():
        fewest: dict[tuple[str, str], GroupResult] = {}
        for each in known:
            if each.details["placement"] == placement:
                fewest.setdefault((each.details["chip"], each.details["workload"]), each)
        if drawn := list(fewest.values()):
            title = f"A thread {where} ran at {_shares(drawn, key)} of the reference"
            caption = f"Reference: {reference}. {runs_note(each.n for each in drawn)}"
            bars = _bars(drawn, key, "chip")
            charts += row_chart(name, title, _OF_REFERENCE, bars, colours=colours, mark=100, caption=caption)
    return charts


def _having(groups: Sequence[GroupResult], key: str) -> list[GroupResult]:
    return [each for each in groups if key in each.estimates and each.details["kernel"] != "empty"]


def _bars(groups: Sequence[GroupResult], key: str, series: str) -> list[Bar]:
    return [(each.details["workload"], each.details[series], each.estimates[key]) for each in groups]


def _shares(groups: Sequence[GroupResult], key: str) -> str:
    return span([f"{value:.0f}" for value in sorted(each.estimates[key].value for each in groups)], "%")


def _against_reference(groups: Sequence[GroupResult]) -> str:
    if fastest := [each for each in groups if each.details["placement"] == "fastest"]:
        shares = _shares(fastest, "of_reference_core_pct")
        return f"A thread on {fastest[0].details['kind']} cores ran at {shares} of the reference"
    return "Throughput against the reference"


def _slower_cores(groups: Sequence[GroupResult]) -> str:
    known = _having(groups, "of_fastest_pct")
    for placement, how in [("spilt", "At full speed"), ("background", "In the background")]:
        own = [each for each in known if each.details["placement"] == placement]
        if len(kinds := {each.details["kind"] for each in own}) == 1:
            return (
                f"{how}, {kinds.pop()} cores do {_shares(own, 'of_fastest_pct')} of the fastest core's work"
            )
    return "Throughput of each kind of core"
