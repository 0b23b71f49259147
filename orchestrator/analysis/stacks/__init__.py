"""Sampled call stacks of steady inference, as folded text and a flame graph."""

from orchestrator.analysis.stacks.summary import analyse

__all__ = ["analyse"]
