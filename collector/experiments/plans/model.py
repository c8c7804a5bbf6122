"""The keys of a plan file. Each description completes "It must be ..." in an error message."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_DAY_S = 86_400
_SECONDS = f"a number of seconds from 0 to {_DAY_S:,}"

_Seconds = Annotated[float, Field(ge=0, le=_DAY_S)]
_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list) else [value])

#: A load's keys are those of a SPEC, which `make_spec` checks.
Load = dict[str, object]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Wait(Table):
    """When a machine counts as quiet and cool."""

    power_mw: float = Field(default=300, gt=0, description="a CPU power above 0, in milliwatts")
    busy_pct: float = Field(default=15, gt=0, le=100, description="a percentage above 0, up to 100")
    cool: bool = Field(default=True, description="true or false")
    timeout_s: _Seconds = Field(default=30, description=_SECONDS)


class MinCores(Table):
    fast: int = Field(default=0, ge=0, description="a whole number of cores")
    slow: int = Field(default=0, ge=0, description="a whole number of cores")
    all: int = Field(default=0, ge=0, description="a whole number of cores")


class Experiment(Table):
    name: str | None = Field(default=None, min_length=1, description="text in quotes")
    load: Annotated[list[Load], _ONE_OR_MORE] = Field(
        min_length=1, description="one or more [[experiment.load]] tables"
    )
    alone: bool = Field(default=False, description="true or false")
    repeats: int | None = Field(default=None, ge=1, description="a whole number from 1 up")
    power_mode: Annotated[list[Literal["low", "automatic", "high"]], _ONE_OR_MORE] = Field(
        default=[], min_length=1, description='"low", "automatic" or "high", or a list of those'
    )
    min_cores: MinCores = Field(default=MinCores(), description="a table, such as { fast = 3, slow = 1 }")


class PlanFile(Table):
    description: str = Field(default="", description="text in quotes")
    include: Annotated[list[str], _ONE_OR_MORE] = Field(
        default=[], description="a list of built-in plans' names or of plan files"
    )
    repeats: int = Field(default=1, ge=1, description="a whole number from 1 up")
    order: Literal["random", "listed"] = Field(default="random", description='"random" or "listed"')
    seed: int = Field(default=0, ge=0, description="a whole number from 0 up")
    warmup: int = Field(default=0, ge=0, description="a whole number of trials from 0 up")
    baseline_s: _Seconds = Field(default=2, description=_SECONDS)
    gap_s: _Seconds = Field(default=1, description=_SECONDS)
    skip_unavailable: bool = Field(default=False, description="true or false")
    wait: Wait | None = Field(default=None, description="a [wait] table")
    experiment: Annotated[list[Experiment], _ONE_OR_MORE] = Field(
        default=[], description="one or more [[experiment]] tables"
    )


#: The keys that hold tables of their own.
NESTED: dict[str, type[Table]] = {"wait": Wait, "experiment": Experiment, "min_cores": MinCores}
