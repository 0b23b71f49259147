"""The product's search among builds, with its comparisons answered by a function."""

from orchestrator.analysis.search import CONFIRMING, Search
from orchestrator.catalogue.settings import Settings
from orchestrator.plan.model import Bisection, Build, Pair


def search(count, answer, identities=None, failing=(), interrupted=()):
    """`answer(base, new, threshold, attempt)` gives a ratio and a verdict. Also returns the questions."""
    builds = tuple(
        Build(str(place), identity=str((identities or range(count))[place])) for place in range(count)
    )
    bisection, pairs, asked = Bisection(builds, Settings(), "phone"), [], []
    document = {"results": [], "comparisons": []}
    while question := (state := Search(bisection, pairs, document)).question():
        asked.append(question)
        pairs.append(Pair(f"base {len(asked)}", f"new {len(asked)}"))
        for name, place in ((pairs[-1].base, question.base), (pairs[-1].new, question.new)):
            failures = [{"error": "it crashed"}] if place in failing else []
            error = "it crashed" if failures else "it was interrupted" if place in interrupted else None
            named = {"id": name, "model": str(place), "variant": {"step": CONFIRMING * question.confirming}}
            document["results"].append({**named, "error": error, "failures": failures})
        ratio, verdict = answer(question.base, question.new, question.threshold, question.attempt)
        sides = {"base": {"value": 1}, "new": {"case": pairs[-1].new}}
        document["comparisons"].append({"metric": "latency", "ratio": ratio, "verdict": verdict, **sides})
    return state.outcome(), asked
