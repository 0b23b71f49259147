"""Decodes the graph in an XNNPACK delegate's blob, by the slots of ExecuTorch's `schema.fbs` for it."""

from dataclasses import dataclass

from orchestrator.formats.flatbuffer import Damaged, Table

BACKEND = "XnnpackBackend"
_NODES, _VALUES, _EXTERNAL_COUNT, _CONSTANTS = 1, 2, 3, 8
_QUANTIZED_VALUE = 2
_ABSENT = 0xFFFFFFFF
_NO_HANDLE = 65535
_DTYPES = (
    *("invalid", "float32", "float16", "qint8", "quint8", "qint32", "qcint8", "qcint32", "qcint4"),
    *("qdint8", "qbint4", "qpint8", "int32", "pfp32", "bfloat16"),
)

# The slots of a node's inputs, and of its output.
_Slots = tuple[tuple[int, ...], int]
_UNARY: _Slots = ((0,), 1)
_BINARY: _Slots = ((0, 1), 2)
_SCALED: _Slots = ((1,), 2)
_LISTED: _Slots = ((2,), 3)
_PADDED: _Slots = ((3,), 4)
_POOLING: _Slots = ((10,), 11)
_CONVOLUTION: _Slots = ((15, 16, 17), 18)
# In the order of the schema's union, from 1.
_KINDS: dict[str, _Slots] = {
    "add": _BINARY,
    "fully_connected": ((0, 1, 2), 3),
    "softmax": _UNARY,
    "sigmoid": _UNARY,
    "transpose": _LISTED,
    "clamp": _UNARY,
    "convolution": _CONVOLUTION,
    "divide": _BINARY,
    "resize": _LISTED,
    "pad": _PADDED,
    "average_pooling": _POOLING,
    "minimum": _BINARY,
    "depthwise_convolution": _CONVOLUTION,
    "max_pooling": _POOLING,
    "multiply": _BINARY,
    "subtract": _BINARY,
    "floor": _UNARY,
    "convert": _UNARY,
    "global_average_pooling": _UNARY,
    "reshape": _LISTED,
    "argmax_pooling": ((6,), 7),
    "square_root": _UNARY,
    "ceiling": _UNARY,
    "hardswish": _UNARY,
    "leaky_relu": _SCALED,
    "maximum": _BINARY,
    "negate": _UNARY,
    "square": _UNARY,
    "elu": _SCALED,
    "abs": _UNARY,
    "prelu": _BINARY,
    "concatenate2": ((1, 2), 5),
    "concatenate3": ((1, 2, 3), 5),
    "concatenate4": ((1, 2, 3, 4), 5),
    "slice": _PADDED,
    "attention": ((0, 1, 2, 3, 4), 5),
    "batch_matrix_multiply": _BINARY,
    "concatenate5": ((1, 2, 3, 4, 7), 5),
    "deconvolution": _CONVOLUTION,
    **dict.fromkeys(("reciprocal_square_root", "log", "gelu", "tanh", "exp", "sin", "copy", "cos"), _UNARY),
}
_BY_NUMBER = dict(enumerate(_KINDS.items(), 1))
PRODUCTS = (
    "fully_connected",
    "convolution",
    "depthwise_convolution",
    "deconvolution",
    "batch_matrix_multiply",
)


@dataclass(frozen=True, slots=True)
class Value:
    dtype: str
    shape: tuple[int, ...]  # the upper bound
    constant: tuple[str, int] | None  # the key under which its data is stored, if any, and its bytes


@dataclass(frozen=True, slots=True)
class Node:
    kind: str
    inputs: tuple[int, ...]
    output: int
    handle: int | None  # its debug handle. What the lowering added has none


@dataclass(frozen=True)
class Graph:
    """Values go by the numbers that XNNPACK gives them when it loads the graph."""

    nodes: tuple[Node, ...]  # without those of a kind that is newer than this reader
    values: dict[int, Value]


def read_graph(root: Table) -> Graph:
    constants = [(entry.string(2), entry.unsigned(1, 8)) for entry in root.tables(_CONSTANTS)]
    values: dict[int, Value] = {}
    loaded_as: dict[int, int] = {}
    following = root.unsigned(_EXTERNAL_COUNT, 4)
    for holder in root.tables(_VALUES):
        tensor = _part(holder, 1)
        tensor = _part(tensor, 0) if holder.unsigned(0, 1) == _QUANTIZED_VALUE else tensor
        number = tensor.unsigned(4, 4)
        if number == _ABSENT:
            number, following = following, following + 1
        dtype, place = tensor.unsigned(0, 2), tensor.unsigned(3, 4)
        loaded_as[tensor.unsigned(6, 4)] = number
        values[number] = Value(
            _DTYPES[dtype] if dtype < len(_DTYPES) else f"dtype{dtype}",
            tensor.integers(2, "I"),
            constants[place] if 0 < place < len(constants) else None,
        )
    nodes = (_node(holder, loaded_as) for holder in root.tables(_NODES))
    return Graph(tuple(filter(None, nodes)), values)


def _node(holder: Table, loaded_as: dict[int, int]) -> Node | None:
    if (known := _BY_NUMBER.get(holder.unsigned(0, 1))) is None:
        return None
    (kind, (input_slots, output_slot)), table, handle = known, _part(holder, 1), holder.unsigned(2, 4)
    inputs = (loaded_as.get(table.unsigned(slot, 4)) for slot in input_slots)
    if (output := loaded_as.get(table.unsigned(output_slot, 4))) is None:
        raise Damaged("an XNNPACK node writes to no value")
    present = tuple(number for number in inputs if number is not None)
    return Node(kind, present, output, None if handle == _NO_HANDLE else handle)


def _part(holder: Table, slot: int) -> Table:
    if (table := holder.table(slot)) is None:
        raise Damaged("a part of an XNNPACK graph has no content")
    return table
