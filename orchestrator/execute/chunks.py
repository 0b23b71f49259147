"""Settles the chunks in which a language model takes its prompt, before any pass uses them."""

from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.plan.model import Case
from orchestrator.readings.generate import CHUNKS

_SHARE_OF_TIMEOUT = 0.1  # for the single tokens; a longer prompt is checked as far as they got


def settle_chunks(session: Session, case: Case) -> None:
    """The session gives what this launch finds to all of the case's later ones."""
    check = case.language and case.language.get("chunk_check")
    if check and case.settings.passes != ("timing",):
        budget = case.settings.timeout * _SHARE_OF_TIMEOUT
        session.launch(LaunchRequest(case, CHUNKS, 0, {**check, "budget_s": budget}))
