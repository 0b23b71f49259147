"""How right the model is on the user's samples. Nothing here holds a sample's content."""

from typing import Annotated, Literal, NotRequired, TypedDict

from orchestrator.catalogue.result.common import Interval


class WorstSample(TypedDict):
    index: int
    agreement: float | None
    sqnr_db: float | None
    kl_divergence: float | None
    perplexity: float | None
    accuracy: float | None


class ModuleHarm(TypedDict):
    """With this module alone quantized, in PyTorch, on some of the samples."""

    module: str
    harm: Annotated[float, "Its share of what all the modules, each alone, do to the final output."]
    sqnr_db: Annotated[float | None, "Of the final output; null for a language model."]
    kl_divergence: Annotated[float | None, "Only for a language model."]
    ms: Annotated[float | None, "Its own time on the device."]


class KeepAdvice(TypedDict):
    """All but the text is null where no remedy is worth its time."""

    flag: str | None
    removes: Annotated[float | None, "The share of the noise or divergence that it removed in PyTorch."]
    time_share: Annotated[float | None, "What the kept modules take now; null without a profile."]
    text: str


class FirstDifference(TypedDict):
    module: Annotated[str | None, "Null where none was found; the text says why."]
    after: Annotated[str | None, "The last module that agreed."]
    sample: Annotated[int | None, "The index of the one that was run; null for a language model's prompt."]
    sqnr_db: Annotated[float | None, "Of that module's output, against PyTorch's in the same precision."]
    text: str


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
    by_module: Annotated[list[ModuleHarm] | None, "Each quantized module; the most harmful first."]
    advice: Annotated[KeepAdvice | None, "What wins back the most quality for the least time."]
    first_difference: NotRequired[
        Annotated[FirstDifference, "Only where the device is further off than its precision explains."]
    ]
