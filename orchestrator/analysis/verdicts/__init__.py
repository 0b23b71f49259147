"""Whether a change made a model faster or slower. docs/method.md gives the rules and their reasons."""

from orchestrator.analysis.verdicts.paired import compare_pairs

__all__ = ["compare_pairs"]
