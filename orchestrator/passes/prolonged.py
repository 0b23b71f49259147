"""What the passes that run a model for seconds or minutes on end put in their jobs."""

from device_agents.contract import Json
from orchestrator.plan.model import Case

_BUDGET_S = 0.5  # a fifth of it goes to warming up


def prolonged_spec(case: Case) -> Json:
    """A language model takes its prompt once, and then generates the tokens after it again and again."""
    spec: Json = {"warmup": case.settings.warmup, "budget_s": _BUDGET_S}
    if case.language:
        spec |= {"method": case.profiled.method, "step": case.profiled.step, "save_outputs": False}
    return spec
