"""CPU counters per inference and per operator."""

from orchestrator.analysis.counters.ratios import derive
from orchestrator.analysis.counters.summary import analyse

__all__ = ["analyse", "derive"]
