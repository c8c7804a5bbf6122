"""Which processes a result shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from corewatt.analysis.data.factors import listing
from corewatt.analysis.studies.processes.measures import SORTS, Measure
from corewatt.collector.model.errors import CorewattError, UsageError

ALL, CHOSEN = "all listed", "all chosen"


@dataclass(frozen=True)
class Choice:
    coalitions: bool
    texts: tuple[str, ...]
    top: int
    sort: Measure

    @classmethod
    def of(cls, coalitions: bool, name: str | Sequence[str] | None, top: int, sort: str) -> "Choice":
        texts = [text.strip() for text in (name.split(",") if isinstance(name, str) else name or [])]
        if not all(texts):
            raise UsageError(f"--name takes a part of a name, or several with commas, not {name!r}.")
        if top < 1:
            raise UsageError(f"--top takes a number from 1 up, not {top}.")
        if sort not in SORTS:
            raise UsageError(f"--sort takes one of {', '.join(SORTS)}, not {sort!r}.")
        return cls(coalitions, tuple(texts), top, SORTS[sort])

    @property
    def noun(self) -> str:
        return "coalition" if self.coalitions else "process"

    @property
    def plural(self) -> str:
        return "coalitions" if self.coalitions else "processes"

    def ranked(self, figures: pd.DataFrame) -> list[str]:
        """The names that were asked for, largest first. `figures` is indexed by name."""
        if figures[self.sort.key].isna().all():
            raise CorewattError(
                f"The data gives no {self.sort.noun} for {self.plural}. Leave out --sort, or record it with "
                "`corewatt record --tasks`."
            )
        names: list[str] = figures.sort_values(self.sort.key, ascending=False, kind="stable").index.tolist()
        for text in self.texts:
            if not any(_contains(name, text) for name in names):
                raise UsageError(f"No {self.noun} has {text!r} in its name. There are: {listing(names)}.")
        return [name for name in names if any(_contains(name, text) for text in self.texts or [""])]

    def totals(self, ranked: list[str]) -> list[str]:
        return [CHOSEN, ALL] if self.texts and len(ranked) > 1 else [ALL]

    def apart_from_totals(self, amounts: pd.DataFrame) -> pd.DataFrame:
        """A process may be called anything."""
        return amounts.rename(index={name: f"{name} ({self.noun})" for name in (ALL, CHOSEN)}, level="name")


def _contains(name: str, text: str) -> bool:
    return text.casefold() in name.casefold()
