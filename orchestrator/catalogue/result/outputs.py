"""What a result says of the model's inputs and outputs."""

from typing import Annotated, Literal, NotRequired, TypedDict


class Input(TypedDict):
    dtype: str
    shape: Annotated[list[int] | None, "Null for an argument that is no tensor."]
    source: Annotated[str, "generated, user, prompt, export, bundled, or stored in the program."]


class Tolerances(TypedDict):
    atol: float | None
    rtol: float | None
    min_sqnr: float | None


class _Errors(TypedDict):
    mismatch: Annotated[str | None, "Null when within tolerance."]
    max_abs_error: float | None
    sqnr_db: Annotated[float | None, "Null where it is infinite."]


class OutputDifference(_Errors):
    tolerance: Tolerances
    kl_divergence: NotRequired[Annotated[float, "For logits: from the reference's, in nats."]]


class Difference(_Errors):
    outputs: list[OutputDifference]


class Correctness(Difference):
    """The outputs on one input against the reference. It finds a broken model, and ranks nothing."""

    status: Literal["passed", "failed", "unchecked"]
    inputs: str
    matching_tokens: NotRequired[
        Annotated[list[int], "How many of eager PyTorch's it began with, and of how many."]
    ]
