"""When mapping the model would lower a peak, and by how much."""

from collections.abc import Iterator, Sequence

from orchestrator.catalogue.result.memory import Memory
from orchestrator.catalogue.result.trace import Advice
from orchestrator.catalogue.units import BYTES
from orchestrator.readings.weights import Table

_LOADING_EXCESS = 0.3
_LEAST_SAVING = 0.1
_FEWEST_ADVISED_BYTES = 8 << 20
_MAPPED_AROUND = 64 << 10  # what Linux maps for one byte that is used


def advise_mapping(memory: Memory, tables: Sequence[Table]) -> Iterator[Advice]:
    """For a model that was read."""
    yield from _of_tables(memory, tables)
    yield from _of_loading(memory)


def _of_tables(memory: Memory, tables: Sequence[Table]) -> Iterator[Advice]:
    """Read, a table is resident from first to last. Mapped, none of it is until rows are looked up."""
    loading, running = (memory["load"]["peak_rss_bytes"], memory["inference"]["peak_rss_bytes"])
    if not (tables and loading and running):
        return
    peak = max(loading, running)
    mapped_peak = max(loading - sum(table["bytes"] for table in tables), running - sum(map(_unused, tables)))
    saved = peak - mapped_peak
    if saved > max(_LEAST_SAVING * peak, _FEWEST_ADVISED_BYTES):
        table = max(tables, key=_unused)
        message = (
            f"--load-mode mmap would lower peak RSS by about {BYTES.show(saved)}: the table {table['name']} "
            f"({BYTES.show(table['bytes'])}) is only looked up, so most of it need never be read."
        )
        yield {"code": "map_table", "share": saved / peak, "message": message}


def _unused(table: Table) -> int:
    """If the rows that are looked up lie anywhere in it."""
    reach = min(1.0, _MAPPED_AROUND / table["bytes"] + 1 / table["rows"]) if table["bytes"] else 1.0
    return round(table["bytes"] * (1 - reach) ** table["rows_used"])


def _of_loading(memory: Memory) -> Iterator[Advice]:
    """The file's copy of the weights, held while a delegate packs its own, is gone once the model runs."""
    peak, running = memory["peak_heap_bytes"], memory["inference"]["peak_heap_bytes"]
    if peak and running and peak - running > max(_LOADING_EXCESS * peak, _FEWEST_ADVISED_BYTES):
        share = 1 - running / peak
        message = (
            f"{share:.0%} of the peak heap is held only while the model loads. --load-mode mmap maps it; "
            "those pages still count in RSS, but the system can drop them."
        )
        yield {"code": "load_peak", "share": share, "message": message}
