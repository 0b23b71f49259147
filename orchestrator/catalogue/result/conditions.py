"""The conditions of a result, and the answer of a run."""

from typing import Annotated, Any, Literal, TypedDict

Kind = Literal["pass", "regression", "undecided", "failed"]


class App(TypedDict):
    """How the model was loaded and run. Null where it does not apply, or no launch told."""

    like: Annotated[str, "The platform whose defaults filled in what the settings left open."]
    load_mode: str
    weight_cache: Literal["on", "off"] | None
    pool_spin: Literal["short", "long"] | None


class Conditions(TypedDict):
    """Null stands for a fact that is unknown, or that does not apply."""

    chosen: Annotated[dict[str, Any], "What the user chose. A difference here is the change under test."]
    found: Annotated[dict[str, Any], "The rest, which must match before two figures are judged together."]
    doubts: Annotated[list[str], "The codes of the warnings that put figures or outputs in doubt."]


class Answer(TypedDict):
    kind: Annotated[Kind, "The exit status is 3 for regression, 1 for failed, and otherwise 0."]
    reasons: Annotated[list[str], "The gravest first."]
