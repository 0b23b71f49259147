"""Float operators among quantized ones, in one graph.

The backend folds each quantize and dequantize node into its neighbour, which would leave a kept operator
with quantized operands. So each border gets a conversion of its own, which takes the fold in its place.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import getitem
from typing import Any
from unittest.mock import patch

from executorch.backends.qualcomm._passes import AnnotateQuantAttrs
from executorch.backends.qualcomm.builders import op_to
from executorch.backends.qualcomm.builders.node_visitor import dq_ops, q_ops
from executorch.backends.qualcomm.builders.node_visitor_manager import _node_visitor_dict
from executorch.backends.qualcomm.builders.qnn_constants import OpDequantize, OpQuantize
from executorch.backends.qualcomm.utils.constants import QCOM_QUANT_ANNOTATION_KEY, QCOM_QUANT_ATTRS
from executorch.exir.dialects._ops import ops

_IN_FLOATS = "ptebench_in_floats"
_CONVERSION = ops.edge.aten._to_copy.default


def mark_floats(quantizer: Any) -> None:
    """A quantizer validates a graph after `--keep` has taken its annotations from the kept nodes."""
    validate = quantizer.validate

    def marking(module: Any) -> None:
        calls = (node for node in module.graph.nodes if node.op == "call_function")
        for node in (node for node in calls if QCOM_QUANT_ANNOTATION_KEY not in node.meta):
            node.meta["custom"] = {**node.meta.get("custom", {}), _IN_FLOATS: True}
            quantizer.add_discard_nodes([node.name])
        validate(module)

    quantizer.validate = marking


@contextmanager
def converting_at_borders() -> Iterator[None]:
    builder = _node_visitor_dict[_CONVERSION.__name__]
    annotate, define = AnnotateQuantAttrs.call, builder.define_node

    def with_conversions(one_pass: Any, module: Any) -> Any:
        for node in list(module.graph.nodes):
            if node.target in q_ops and _is_in_floats(node.args[0]):
                _convert(node.args[0], node, like=node.args[0])
            elif node.target in dq_ops and node.args[0].target in q_ops:
                for user in list(filter(_is_in_floats, node.users)):
                    _convert(node, user, like=user)
        return annotate(one_pass, module)

    def heeding_scales(visitor: Any, node: Any, wrappers: Any) -> Any:
        """It would otherwise be a Cast, which ignores a tensor's scale."""
        after, before = (bool(one.meta.get(QCOM_QUANT_ATTRS)) for one in (node, node.args[0]))
        if node.kwargs or after == before:
            return define(visitor, node, wrappers)
        with patch.object(op_to, "OpCast", OpQuantize if after else OpDequantize):
            return define(visitor, node, wrappers)

    with (
        patch.object(AnnotateQuantAttrs, "call", with_conversions),
        patch.object(builder, "define_node", heeding_scales),
    ):
        yield


def _is_in_floats(node: Any) -> bool:
    made = node.args[0] if node.target is getitem else node
    return made.target not in (*q_ops, *dq_ops) and _IN_FLOATS in made.meta.get("custom", {})


def _convert(source: Any, user: Any, like: Any) -> None:
    """Its cycles count towards the kept module, since keeping that is their cause."""
    with source.graph.inserting_before(user):
        conversion = source.graph.call_function(_CONVERSION, (source,))
    conversion.meta = {"val": source.meta["val"], "nn_module_stack": like.meta.get("nn_module_stack", {})}
    user.replace_input_with(source, conversion)
