"""`gpu`: one large matrix product after another, through MLX."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import astuple
from importlib import import_module
from typing import Any

from corewatt.collector.loads.spec import LoadSpec
from corewatt.collector.loads.workloads import Tally, Workload, passes
from corewatt.collector.model.errors import Notice

# MLX is optional, so the type check must not depend on whether it is installed.
mx = import_module("mlx.core")

#: Tens of milliseconds for a product: long enough to keep the device full, short enough to stop promptly.
GPU_MATRIX, CPU_MATRIX = 4096, 256


class Gpu(Workload):
    def __init__(self, spec: LoadSpec, clear_up: ExitStack) -> None:
        self._on_gpu = mx.default_device().type == mx.gpu
        self.variant = "mlx-gpu" if self._on_gpu else "mlx-cpu"
        self._side = int(spec.options.get("matrix", GPU_MATRIX if self._on_gpu else CPU_MATRIX))
        self._products = passes(spec)

    def steps(self, tally: Tally) -> Iterator[None]:
        index = mx.arange(self._side**2).reshape(self._side, self._side)
        left, right = mx.sin((index % 1009).astype(mx.float32)), mx.cos((index % 1013).astype(mx.float32))

        def submit() -> Any:
            mean = mx.abs(left @ right).mean()
            mx.async_eval(mean)
            return mean

        submit().item()  # The first product also compiles the GPU's programs.
        tally.loops, checksum = 0, 0.0
        running = None
        for later in reversed(range(self._products)):
            yield
            # The next product is queued before this one is awaited, so the device never waits for Python.
            current = submit() if running is None else running
            running = submit() if later else None
            checksum += current.item()
            tally.loops, tally.checksum = tally.loops + 1, checksum

    def report(self, tallies: list[Tally]) -> dict[str, Any]:
        details = {"matrix": self._side, "on_gpu": self._on_gpu, "flops_per_loop": 2 * self._side**3}
        message = "The gpu load ran on the CPU, because MLX found no GPU here. It says nothing about a GPU."
        return {
            "details": details,
            "warnings": [] if self._on_gpu else [astuple(Notice("not-on-gpu", message))],
        }
