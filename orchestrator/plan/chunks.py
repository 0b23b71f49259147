"""Whether a model's prefill in chunks has to be held against single tokens, and how closely."""

from device_agents.contract import Json
from orchestrator.formats.language_model import LanguageModel
from orchestrator.plan.models import CheckedModel

# Differences of the logits, as a share of their spread. Another order of summing stays well below them.
EXACT, COARSE = 1e-3, 0.05
_EXACT_DTYPES = {"float32", "float64", "int32", "int64", "bool"}


def chunk_check(model: CheckedModel, found: LanguageModel, longest_call: int) -> Json | None:
    """Keys of the runner's `chunks` job. ptebench's own exports are held against eager PyTorch instead."""
    longest = min(longest_call, found.chunk_tokens)
    if longest < 2 or found.convention == "no_cache" or "generation" in model.export_record:
        return None
    coarse = _rounds_coarsely(model)
    return {"longest_chunk": longest, "tolerance": COARSE if coarse else EXACT, "coarse": coarse}


def _rounds_coarsely(model: CheckedModel) -> bool:
    """Narrow numbers turn the least difference in a sum into a whole step of theirs."""
    from orchestrator.formats.overview import overview

    if set(model.summary.backends) - {"XnnpackBackend"}:
        return True
    if any("quantize" in operator for operator in model.summary.operators):
        return True
    return not overview(model.files["model"].path)["weights"].keys() <= _EXACT_DTYPES
