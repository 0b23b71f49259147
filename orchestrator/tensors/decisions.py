"""What kind of answer an output is, and so what it means for two of them to agree."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from device_agents.contract import Json
from orchestrator.formats.stored_arrays import StoredArray

Kind = Literal["classes", "elements", "embedding", "scores", "values"]

# By the ends of transformers' class names.
_GIVES_LOGITS = re.compile(r"Classification|Segmentation|LM|ForCTC|QuestionAnswering|MultipleChoice")
_GIVES_EMBEDDING = re.compile(r"(Model|WithProjection|Encoder|ConditionalGeneration)$")
_COLOUR_CHANNELS = 3


class Decision(NamedTuple):
    kind: Kind  # `scores` may be classes or an embedding: the program does not say
    rule: Json | None = None  # for the runner: an `axis` of classes, a `threshold`, or neither for equality

    def classes(self, shape: Sequence[int]) -> int | None:
        rule = self.rule or {}
        return shape[rule["axis"]] if "axis" in rule else 2 if "threshold" in rule else None

    def places(self, shape: Sequence[int]) -> int:
        return math.prod(shape) // (shape[self.rule["axis"]] if self.rule and "axis" in self.rule else 1)


def gives_logits(architecture: str | None) -> bool:
    return bool(_GIVES_LOGITS.search(architecture or ""))


def decision_of(
    dtype: str,
    shape: Sequence[int],
    architecture: str | None,
    reference: Sequence[StoredArray],
    has_labels: bool,
) -> Decision:
    """`shape` has the batch's axis, and `reference` one array or none."""
    if "float" not in dtype:
        return Decision("classes" if math.prod(shape[1:]) == 1 else "elements", {})
    known = has_labels or gives_logits(architecture)
    if not gives_logits(architecture) and _GIVES_EMBEDDING.search(architecture or ""):
        return Decision("embedding")
    axis = 1 - len(shape) if len(shape) > 3 else -1  # a map has its classes ahead of its sides
    if shape and shape[axis] > 1:
        if known or len(shape) > 3:
            is_picture = not known and (architecture or shape[axis] == _COLOUR_CHANNELS)
            kind: Kind = "classes" if math.prod(shape[1:]) <= shape[axis] else "elements"
            return Decision("scores" if is_picture else kind, {"axis": axis})
        return Decision("values") if architecture else Decision("scores", {"axis": axis})
    if has_labels or (len(shape) > 3 and (known or not architecture)):
        is_probability = any(
            all(piece.min() >= 0 and piece.max() <= 1 for piece in one.pieces()) for one in reference
        )
        return Decision("elements" if len(shape) > 3 else "classes", {"threshold": 0.5 * is_probability})
    return Decision("values")
