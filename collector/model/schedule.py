"""How many rounds a measurement may make, and after which of them it looks whether it can stop."""

import math
from dataclasses import dataclass

from corewatt.collector.model.durations import read_duration
from corewatt.collector.model.errors import UsageError

#: Why a measurement stopped.
SETTLED, MOST_RUNS, OUT_OF_TIME, INTERRUPTED = "settled", "max-runs", "max-time", "interrupted"

FEWEST_ROUNDS, MOST_ROUNDS, PRECISION = 5, 30, 0.05
#: Unless a time is given, this many rounds are made however long they take, and more only within that time.
UNHURRIED_ROUNDS, MAX_TIME_S = 10, 180.0
#: From one look to the next, the rounds grow by about this factor. Each look has a price, so they are few.
_GROWTH = 1.45


@dataclass(frozen=True)
class Schedule:
    #: The numbers of rounds after which it may stop. With only one, it makes exactly that many.
    looks: tuple[int, ...]
    #: A difference of at most this share is too small to go on for.
    precision: float = PRECISION
    max_time_s: float = MAX_TIME_S
    #: The time limit applies only after this many rounds.
    unhurried_rounds: int = UNHURRIED_ROUNDS

    @classmethod
    def of(
        cls,
        runs: int | None = None,
        min_runs: int | None = None,
        max_runs: int | None = None,
        max_time: float | str | None = None,
        precision: float | str | None = None,
    ) -> "Schedule":
        """From the options of those names, as they were typed."""
        if runs is not None:
            if (min_runs, max_runs, max_time, precision) != (None, None, None, None):
                raise UsageError(
                    "--runs makes exactly that many. Leave it out, or leave out --min-runs, --max-runs, "
                    "--max-time and --precision."
                )
            if runs < 1:
                raise UsageError(f"--runs goes from 1 up, not {runs}.")
            return cls((runs,))
        most = max(MOST_ROUNDS, min_runs or 0) if max_runs is None else max_runs
        fewest = min(FEWEST_ROUNDS, most) if min_runs is None else min_runs
        if not 2 <= fewest <= most < 2**31:
            raise UsageError("--min-runs and --max-runs go from 2 up, and the first cannot be the greater.")
        steps = math.ceil(math.log(most / fewest, _GROWTH))
        between = {round(fewest * (most / fewest) ** (step / steps)) for step in range(steps)}
        looks = tuple(sorted({*between, most}))
        share = PRECISION if precision is None else _share(precision)
        if max_time is None:
            return cls(looks, share, MAX_TIME_S, max(fewest, UNHURRIED_ROUNDS))
        return cls(looks, share, seconds_of("--max-time", max_time), fewest)

    @property
    def is_exact(self) -> bool:
        return len(self.looks) == 1

    @property
    def details(self) -> dict[str, object]:
        """For each run's `details`, so that any later analysis pays for the same looks."""
        if self.is_exact:
            return {}
        return {"looks": list(self.looks), "precision": self.precision, "max_time_s": self.max_time_s}

    def next_look(self, rounds: int) -> int:
        return next(look for look in self.looks if look > rounds)

    def limit_reached(self, rounds: int, spent_s: float) -> str | None:
        """Why there can be no further round, after that many have taken that long."""
        if rounds >= self.looks[-1]:
            return MOST_RUNS
        is_late = spent_s * (rounds + 1) / rounds > self.max_time_s
        return OUT_OF_TIME if is_late and rounds >= self.unhurried_rounds and not self.is_exact else None


def seconds_of(option: str, given: float | str) -> float:
    seconds = read_duration(given) if isinstance(given, str) else given
    if seconds is None or not 0.001 <= seconds <= 30 * 86400:
        raise UsageError(f"{option} takes a time from 1 ms to 30 days, such as 90 or 5min, not {given!r}.")
    return float(seconds)


def _share(given: float | str) -> float:
    text = str(given).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 < share < 1:
        raise UsageError(f"--precision takes a share above 0% and under 100%, such as 5%, not {given!r}.")
    return share
