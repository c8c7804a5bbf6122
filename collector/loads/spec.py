"""The SPEC syntax, `KERNEL[:key=value,...]`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from corewatt.collector.errors import UsageError

QOS_CLASSES = {"background": 9, "utility": 17, "user-initiated": 25, "user-interactive": 33}
MAX_THREADS = 1024


@dataclass(frozen=True)
class LoadSpec:
    """One load. Times count from the moment that its trial begins."""

    kernel: str
    threads: int = 1
    qos: int = 33
    loops: int | None = None
    seconds: float | None = None
    start_s: float = 0.0
    dispatch: str = "pthread"
    duty: float = 1.0
    demote_s: float | None = None
    restore_s: float | None = None
    label: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        keys = {"threads": self.threads, "qos": self.qos, "loops": self.loops, "seconds": self.seconds}
        return f"{self.kernel}:" + ",".join(f"{k}={v}" for k, v in keys.items() if v is not None)


def make_spec(kernel: str, values: Mapping[str, object]) -> LoadSpec:
    """Check SPEC keys and values, given as text or as numbers."""
    text = {key: str(value) for key, value in values.items()}
    try:
        qos = text.pop("qos", "33")
        return LoadSpec(
            kernel,
            threads=int(text.pop("threads", "1")),
            qos=QOS_CLASSES.get(qos) or int(qos),
            loops=int(float(text.pop("loops"))) if "loops" in text else None,
            seconds=float(text.pop("seconds")) if "seconds" in text else None,
            start_s=float(text.pop("start", "0")),
            dispatch=text.pop("dispatch", "pthread"),
            duty=float(text.pop("duty", "1")),
            demote_s=float(text.pop("demote")) if "demote" in text else None,
            restore_s=float(text.pop("restore")) if "restore" in text else None,
            label=text.pop("label", None),
            options=text,
        )
    except ValueError as error:
        raise UsageError(f"Bad load {kernel!r}: {error}") from error


def parse_spec(text: str) -> LoadSpec:
    kernel, _, pairs = text.partition(":")
    return make_spec(kernel, dict(pair.partition("=")[::2] for pair in pairs.split(",") if pair))
