"""Why a partitioner left operators on CPU kernels, which it says only to its log."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from orchestrator.formats.etrecord import MethodOrigins, operator_name

_LOGGER = "executorch.backends.xnnpack.partition"
Refusals = dict[tuple[str, str], str]  # by debug handle and operator


@contextmanager
def noting_refusals() -> Iterator[Refusals]:
    refusals: Refusals = {}

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            why: Any = record.msg
            if node := getattr(why, "node", None):
                name = operator_name(getattr(node.target, "__name__", ""))
                refusals.setdefault((str(node.meta.get("debug_handle")), name), why.reason)

    logger, listener = logging.getLogger(_LOGGER), Listener()
    level, logger.propagate = logger.level, False
    logger.setLevel(logging.DEBUG)
    logger.addHandler(listener)
    try:
        yield refusals
    finally:
        logger.removeHandler(listener)
        logger.setLevel(level)
        logger.propagate = True


def add_refusals(origins: MethodOrigins, refusals: Refusals, partitioners: Sequence[Any]) -> None:
    """A partitioner logs nothing about an operator that it has no rule for."""
    rules = [rule for one in partitioners for rule in getattr(one, "target_partitioner_configs", ())]
    known = {rule.partition(".")[0] for rule in rules}
    for handle in (str(handle) for handle in origins["handles"].values() if isinstance(handle, int)):
        for name in origins["nodes"][handle]["operators"] if handle in origins["nodes"] else ():
            unknown = bool(known) and name.partition("::")[2] not in known
            if reason := "XNNPACK has no such operator" if unknown else refusals.get((handle, name)):
                origins["nodes"][handle].setdefault("refusals", {})[name] = reason
