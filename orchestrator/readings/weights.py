"""The memory pass's note on a model's weights. The run folder keeps neither them nor the ETRecord."""

from typing import TypedDict

WEIGHTS_NOTE = "weights"


class Weight(TypedDict):
    name: str  # its module, or else its type and shape
    place: str  # see place_of
    bytes: int


class Table(TypedDict):
    """A weight that the model only looks rows up in."""

    name: str
    bytes: int
    rows: int
    rows_used: int  # at most, by one inference or one generation


class Weights(TypedDict):
    loads: dict[str, str]  # by place, the name of what is loaded from there
    packed: dict[str, list[Weight]]  # by XNNPACK delegate, the weights that it packs, in order
    tables: list[Table]


def place_of(file: int, offset: int) -> str:
    """The `.pte` is file 0, and the `.ptd` files follow."""
    return f"{file}:{offset}"
