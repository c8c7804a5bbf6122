"""The last few samples of a recording in progress, without building its tables."""

from dataclasses import dataclass

import pyarrow as pa

from corewatt.collector.ingest.build import with_tier, with_topology
from corewatt.collector.model.errors import Notice
from corewatt.collector.model.manifest import Cluster, MachineInfo
from corewatt.collector.model.schema import SCHEMAS
from corewatt.collector.sources import registry
from corewatt.collector.store.arrow import to_table


@dataclass(frozen=True)
class Recent:
    """Tables with the schema's columns. `segment`, `start_s`, `time` and `recording_id` are null."""

    samples: pa.Table
    clusters: pa.Table
    cores: pa.Table
    machine: MachineInfo
    topology: list[Cluster]
    warnings: list[Notice]


def read_recent(source: str, data: bytes, last: int | None = None) -> Recent:
    """Whole samples, or only the `last` so many. An unfinished one at the end is left out."""
    reader = registry.reader_for(source)
    batches = list(reader.read([data], 0))
    found = reader.findings()
    count = sum(len(batch["samples"]["sample"]) for batch in batches if "samples" in batch)
    first = 0 if last is None else count - last

    def table(name: str) -> pa.Table:
        parts = [batch[name] for batch in batches if name in batch]
        if name == "clusters":
            parts = [with_topology(part, found.clusters) for part in parts]
        elif name == "cores":
            parts = [with_tier(part, found.clusters) for part in parts]
        tables = [
            to_table(name, part, None, dictionaries=False).slice(int((part["sample"] < first).sum()))
            for part in parts
        ]
        return pa.concat_tables(tables) if tables else pa.Table.from_batches([], SCHEMAS[name])

    return Recent(
        table("samples"), table("clusters"), table("cores"), found.machine, found.clusters, found.warnings
    )
