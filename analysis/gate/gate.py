"""Matching a result's groups with a baseline's, or with their reference, and judging each."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from corewatt.analysis.gate.baseline import Baseline
from corewatt.analysis.gate.checks import NOT_CHECKED, Check, compared, judged
from corewatt.analysis.gate.limits import Limit
from corewatt.analysis.gate.outcome import GatedResult, GateOutcome
from corewatt.analysis.result import GroupResult, Result
from corewatt.analysis.stats.estimate import Estimate
from corewatt.analysis.stats.stopping import looks_of
from corewatt.analysis.text import listed
from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.wording import counted
from corewatt.collector.store.recording import Recording

#: Shown against a baseline where no limit says what matters.
_USUAL = ["seconds", "energy_j", "net_energy_j", "energy_per_unit_j", "units_per_s", "power_mw"]
_AGAINST_REFERENCE = ("_ratio", "_difference")
#: Keys of `details` that must agree, with how to say that they do not.
_MUST_AGREE = {
    "cores": ("is from an unlike machine: its cores are {}, against {} here", "Measure it on this machine"),
    "power_scope": ("has the power of {}, against {} here", "Use the same source and --rail for both"),
    "per": ("counts {}, against {} here", "Give both the same --per"),
}


@dataclass(frozen=True)
class Gate:
    limits: Sequence[Limit] = ()
    baseline: Baseline | None = None
    #: Work with runs that failed, for a result whose own groups hold only those that finished.
    unfinished: Sequence[GroupResult] = ()

    def __bool__(self) -> bool:
        return bool(self.limits or self.baseline)

    def require_usable(self, names: Sequence[str]) -> None:
        """Refuse a baseline that can say nothing of groups with these names. It needs no measurement."""
        if not self.baseline:
            return
        groups = self.baseline.result.results
        if not (shared := [each for each in groups if each.group in names]):
            raise self.baseline.unlike(
                f"shares no name with this result: it has {listed(each.group for each in groups)}, against "
                f"{listed(names)} here",
                "Name commands alike with -n, or group runs alike with --by",
            )
        if all(map(_never_worked, shared)):
            raise self.baseline.unlike("has no run that is known to have worked", "Measure it again")
        self.require_estimates(shared)

    def require_estimates(self, groups: Sequence[GroupResult]) -> None:
        """`groups` are the baseline's."""
        assert self.baseline
        keys = dict.fromkeys(key for each in groups for key in each.estimates)
        for limit in self.limits:
            if limit.is_relative and not any(group.estimate(limit.key) for group in groups):
                remedy = "Measure it again with --per" if "unit" in limit.key else "Limit one of those"
                plain = ", ".join(key for key in keys if not key.endswith(_AGAINST_REFERENCE))
                raise self.baseline.unlike(f"has no {limit.key}, only {plain}", remedy)

    def require_agreement(self, name: str, details: Mapping[str, object]) -> None:
        """Refuse a baseline whose group of that name measured something else."""
        if not self.baseline:
            return
        earlier = next((each.details for each in self.baseline.result.results if each.group == name), {})
        only_time = bool(self.limits) and not any(needs_power(each.key) for each in self.limits)
        for key, (how, remedy) in _MUST_AGREE.items():
            then, now = earlier.get(key), details.get(key)
            if (
                then
                and now
                and str(then).casefold() != str(now).casefold()
                and not (only_time and key == "power_scope")
            ):
                raise self.baseline.unlike(how.format(then, now), remedy)

    def applied(self, result: Result) -> GatedResult:
        """Raises if the baseline is not comparable."""
        if not self:
            return GatedResult(**vars(result))
        if not result.supported:
            return self.refused(result, "There is no estimate to judge.")
        if self.baseline:
            self.baseline.require_like([(each.machine, each.simulated) for each in result.inputs])
            self.require_usable([each.group for each in result.results])
            for group in result.results:
                self.require_agreement(group.group, group.details)
            caveats = list(self.baseline.caveats(result.inputs))
            groups = [replace(each, warnings=[*each.warnings, *caveats]) for each in result.results]
            if not self.limits or any(each.key.startswith("net_") for each in self.limits):
                for group in groups:
                    group.warnings += self.baseline.idle_caveats(group)
            result = replace(result, results=groups)
        return _with(result, self._outcome(result))

    def salvaged(self, result: Result) -> GatedResult:
        """`applied`, for a measurement that an error would lose."""
        try:
            return self.applied(result)
        except CorewattError as error:
            return self.refused(result, str(error))

    def refused(self, result: Result, why: str) -> GatedResult:
        return _with(result, GateOutcome(self.baseline.name if self.baseline else None, problem=why))

    def _outcome(self, result: Result) -> GateOutcome:
        groups = {each.group: each for each in result.results}
        earlier = {each.group: each for each in self.baseline.result.results} if self.baseline else None
        checks, unchecked = [], []
        for limit in self.limits:
            own = list(_checks(limit, groups, earlier))
            checks += own
            if unfailing := [check.name for check in own if check.outcome == NOT_CHECKED and check.value]:
                unchecked.append(f"{limit.text} could not have failed for {listed(unfailing)}.")
            elif all(each.outcome == NOT_CHECKED for each in own):
                alone = "" if own else " It needs --baseline, or a second command or group to compare."
                unchecked.append(f"Nothing could be checked by {limit.text}.{alone}")
            elif lost := _without_estimate(limit, groups, earlier or {}):
                unchecked.append(f"The baseline has {limit.key} for {listed(lost)}, and this result has not.")
        all_work = [*result.results, *self.unfinished]
        if self.limits and (crashed := [each.group for each in all_work if _never_worked(each)]):
            unchecked.append(f"Every run of {listed(crashed)} failed.")
        namesakes = [group for name, group in (earlier or {}).items() if name in groups]
        if self.limits and (lost := [each.group for each in (*all_work, *namesakes) if _only_damaged(each)]):
            unchecked.append(f"No run of {listed(lost)} is whole.")
        if earlier and not self.limits:
            checks = list(_comparisons(groups, earlier))
        return GateOutcome(
            self.baseline.name if self.baseline else None,
            checks,
            [name for name in earlier or [] if name not in groups],
            " ".join(unchecked) or None,
            list(_left_out(result, all_work)),
        )


def needs_power(key: str) -> bool:
    return not key.startswith(("seconds", "cpu_s", "units_per_s", "rate"))


def core_layout(recordings: Sequence[Recording]) -> str | None:
    """`4E+10P`, for `details["cores"]`: one chip and model is sold with several. None unless all agree."""
    found = set()
    for recording in recordings:
        counts = Counter(cluster.kind for cluster in recording.topology for _ in cluster.cpus)
        found.add("+".join(f"{counts[kind]}{kind}" for kind in sorted(counts)))
    return (found.pop() or None) if len(found) == 1 else None


def _with(result: Result, outcome: GateOutcome) -> GatedResult:
    return replace(GatedResult(**vars(result)), gate=outcome)


def _checks(
    limit: Limit, groups: dict[str, GroupResult], earlier: dict[str, GroupResult] | None
) -> Iterator[Check]:
    is_within = limit.key.endswith(_AGAINST_REFERENCE) or (limit.is_relative and earlier is None)
    for name, group in groups.items():
        # Where groups are set against each other, the reference itself has nothing to answer for.
        if is_within and not _reference(group) and not _never_worked(group):
            continue
        other = None
        if limit.is_relative:
            other = groups.get(_reference(group) or "") if earlier is None else earlier.get(name)
        if reason := _why_not(limit, group, other, "its reference" if earlier is None else "the baseline"):
            yield Check(name, limit.key, limit.text, NOT_CHECKED, reason=reason)
            continue
        value, against = _limited(group, limit.key), _limited(other, limit.key) if other else None
        assert value
        # A typical run's ratio has paid for them already.
        looks = () if limit.key.endswith("_ratio") else looks_of(group.estimates.values())
        yield judged(name, limit, value, against, min(group.n, other.n) if other else group.n, looks)


def _limited(group: GroupResult, key: str) -> Estimate | None:
    """A limit on a ratio is on the typical run's, which one disturbed run cannot blur."""
    return group.ratio(key.removesuffix("_ratio")) if key.endswith("_ratio") else group.estimate(key)


def _without_estimate(
    limit: Limit, groups: dict[str, GroupResult], earlier: dict[str, GroupResult]
) -> list[str]:
    """Names that could once be checked, as before a command's output changed and its count was lost."""
    return [
        name
        for name, group in groups.items()
        if name in earlier and earlier[name].estimate(limit.key) and not group.estimate(limit.key)
    ]


def _left_out(result: Result, all_work: Sequence[GroupResult]) -> Iterator[str]:
    """What no check has seen."""
    for group in all_work:
        if (failed := group.details.get("failed_runs")) and not _never_worked(group):
            yield f"{group.group}: {counted(failed, 'run')} failed, and only the others were checked."
        if (damaged := group.details.get("damaged_runs")) and not _only_damaged(group):
            yield f"{group.group}: left out, as not whole: {counted(damaged, 'run')}."
    yield from (each.message for each in result.warnings if each.code in ("unmatched-work", "unread-input"))


def _comparisons(groups: dict[str, GroupResult], earlier: dict[str, GroupResult]) -> Iterator[Check]:
    sound = {
        name: group
        for name, group in groups.items()
        if name in earlier and not _never_worked(group) and not _never_worked(earlier[name])
    }
    for key in _USUAL:
        names = [name for name in sound if key in groups[name].estimates and key in earlier[name].estimates]
        yield from compared(
            {name: (groups[name].estimates[key], earlier[name].estimates[key]) for name in names}, key
        )
    for name in groups:
        if name not in sound:
            lacking = "one side has no run that is known to have worked"
            reason = lacking if name in earlier else "the baseline has no such name"
            yield Check(name, "every estimate", None, NOT_CHECKED, reason=reason)


def _why_not(limit: Limit, group: GroupResult, other: GroupResult | None, side: str) -> str | None:
    if _never_worked(group):
        return "each of its runs failed"
    if not group.estimate(limit.key):
        return f"it has no {limit.key}"
    if not limit.is_relative:
        return None
    if other is None:
        return f"{side} has no such name"
    if _never_worked(other):
        return f"no run of {side} is known to have worked"
    if not other.estimate(limit.key):
        return f"{side} has no {limit.key}"
    if limit.key.endswith(_AGAINST_REFERENCE) and _reference(group) != _reference(other):
        return f"{side} has another reference"
    ways = {result.details.get("match") for result in (group, other)}
    if group.details.get("matched_by") != other.details.get("matched_by") and (
        "named" in ways or ways == {"default"}
    ):
        return f"the runs of {side} are matched by other factors. Give both the same --match"
    scopes = {each.details.get("power_scope") for each in (group, other)} - {None}
    if len(scopes) > 1 and needs_power(limit.key):
        return f"the power of {side} covers something else"
    if len({str(each.details.get("per")).casefold() for each in (group, other)}) > 1 and "unit" in limit.key:
        return f"{side} counts something else"
    return None


def _reference(group: GroupResult) -> str | None:
    """The name of the group that it is set against."""
    reference = group.details.get("reference")
    if reference and "workload" in group.details:
        return f"{reference}: {group.details['workload']}"
    return reference


def _only_damaged(group: GroupResult) -> bool:
    return bool(group.details.get("damaged_runs")) and not group.estimates


def _never_worked(group: GroupResult) -> bool:
    """A command that crashes is quick and cheap."""
    return bool(group.details.get("always_failed"))
