"""How right the model is on the user's samples. Nothing here holds a sample's content."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from orchestrator.catalogue.result.common import Interval


class WorstSample(TypedDict):
    index: int
    agreement: float | None
    sqnr_db: float | None
    kl_divergence: float | None
    perplexity: float | None
    accuracy: float | None


class Quality(TypedDict):
    """Shares run from 0 to 1. A figure that does not apply is null, and `unmeasured` says why."""

    samples: Annotated[int, "For a language model, passages."]
    tokens: Annotated[int | None, "Those that a language model predicted."]
    identity: Annotated[str, "The same for the same inputs and labels."]
    kind: Literal["classes", "elements", "embedding", "scores", "values", "tokens"]
    reference: Literal["eager", "file", "base"] | None
    agreement: Annotated[float | None, "Top-1 with the reference, by sample, element or token."]
    accuracy: float | None
    reference_accuracy: float | None
    sqnr_db: Annotated[float | None, "Pooled over the samples, of the worst output; at most 150."]
    cosine: Annotated[float | None, "The mean over the samples, of the first output."]
    kl_divergence: Annotated[float | None, "From the reference, in nats a token."]
    perplexity: float | None
    reference_perplexity: float | None
    ci95: Annotated[dict[str, Interval | None], "Over the samples, by the figure's name."]
    worst: Annotated[list[int], "Indices of samples, the worst first."]
    worst_figures: Annotated[list[WorstSample], "For each of those."]
    names: Annotated[str | None, "The key, in the cache that planned the run, of the samples' names."]
    by_module: Annotated[
        list[dict[str, Any]] | None,
        "Each quantized `module`'s own `harm` and `ms`; the most harmful first.",
    ]
    advice: Annotated[dict[str, Any] | None, "The `flag` that wins back the most quality for the least time."]
    first_difference: NotRequired[
        Annotated[dict[str, Any] | None, "The first `module` at which the backend departs from PyTorch."]
    ]
