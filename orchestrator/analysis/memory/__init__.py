"""Where the memory goes: peaks, a timeline, and the static plan."""

from orchestrator.analysis.memory.analyser import analyse, read_timeline

__all__ = ["analyse", "read_timeline"]
