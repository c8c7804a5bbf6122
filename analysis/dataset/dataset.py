"""The opened and selected inputs, with their tables. Each table is worked out once, and is never changed."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import cache, cached_property
from typing import cast

import pandas as pd

from corewatt.analysis.dataset import residency, samples
from corewatt.analysis.dataset.power import Power, judge_power
from corewatt.analysis.dataset.runs import chosen_rows, finished_loads, run_table
from corewatt.analysis.dataset.trials import trial_table
from corewatt.analysis.inputs.opening import Inputs, open_inputs
from corewatt.analysis.inputs.sidecars import Sidecar
from corewatt.analysis.stats.stretches import Columns
from corewatt.collector.model.table_files import ColumnChoice
from corewatt.collector.store.recording import Recording


class Input(Recording):
    """A recording, with the tables that leave out what is known to be wrong."""

    @property
    def whole(self) -> "Input":
        return cast(Input, super().whole)

    @cached_property
    def alone(self) -> "Dataset":
        """The dataset of this input and no other."""
        return Dataset([self])

    @cached_property
    def power(self) -> Power:
        return judge_power(self, samples.stored_power(self))

    @cached_property
    def cluster_columns(self) -> Columns:
        return residency.cluster_table(self)

    @cached_property
    def sample_columns(self) -> Columns:
        return samples.sample_table(self)

    @cached_property
    def sound_clusters(self) -> pd.DataFrame:
        return pd.DataFrame(dict(self.cluster_columns), copy=False)

    @cached_property
    def sound_samples(self) -> pd.DataFrame:
        return pd.DataFrame(dict(self.sample_columns), copy=False)

    @property
    def is_plain_log(self) -> bool:
        """Whether it has no runs, and so needs no table of them. A study may have thousands of such logs."""
        return not self.whole.count("runs")


class Dataset(Sequence[Input]):
    """Inputs that are analysed together. In every table, `input` is a position among them."""

    def __init__(self, recordings: Iterable[Recording]) -> None:
        # The parts of one recording share its tables, and a run sheet may cut thousands.
        @cache
        def as_input(recording: Recording) -> Input:
            if isinstance(recording, Input):
                return recording
            whole = None if recording.whole is recording else as_input(recording.whole)
            return replace(
                Input(**{part.name: getattr(recording, part.name) for part in fields(recording)}),
                _whole=whole,
            )

        self._inputs = list(map(as_input, recordings))

    @classmethod
    def of(
        cls,
        inputs: Sequence[Inputs],
        *,
        timings: bool = False,
        sidecar: Sidecar = None,
        columns: ColumnChoice = None,
    ) -> "Dataset":
        """Open the inputs. A dataset that is given alone is kept as it is, with its tables."""
        if len(inputs) == 1 and isinstance(inputs[0], Dataset) and not (sidecar or columns):
            return inputs[0]
        return cls(open_inputs(inputs, timings=timings, sidecar=sidecar, columns=columns))

    def only(self, inputs: Iterable[Recording]) -> "Dataset":
        """Some of its inputs. Where that is all of them, the tables are kept."""
        return self if (kept := list(inputs)) == self._inputs else Dataset(kept)

    def __len__(self) -> int:
        return len(self._inputs)

    def __getitem__(self, position: int) -> Input:  # type: ignore[override]
        return self._inputs[position]

    @property
    def _maker(self) -> "Dataset":
        """Which dataset works out the tables. All those of one lone input share them."""
        return self[0].alone if len(self) == 1 else self

    @cached_property
    def every_run(self) -> pd.DataFrame:
        """Also the runs that a selection left out, which still share the machine with the rest."""
        return self._maker.every_run if self._maker is not self else run_table(self)

    @cached_property
    def runs(self) -> pd.DataFrame:
        return chosen_rows(self.every_run)

    @cached_property
    def finished_loads(self) -> pd.DataFrame:
        return finished_loads(self.runs)

    @cached_property
    def every_trial(self) -> pd.DataFrame:
        return self._maker.every_trial if self._maker is not self else trial_table(self)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Those that were selected, warm-ups and idle baselines included."""
        return chosen_rows(self.every_trial)
