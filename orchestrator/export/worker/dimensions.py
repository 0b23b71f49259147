"""What a program's dynamic dimensions may be. A `.pte` keeps only their upper bounds."""

from typing import Any

import torch

from device_agents.contract import Json


def input_dimensions(program: Any) -> list[list[Json | None]] | None:
    """For each tensor argument and axis, its size as `step * n + offset`. None where all are fixed."""
    users = set(program.graph_signature.user_inputs)
    values = (
        node.meta.get("val") for node in program.graph.find_nodes(op="placeholder") if node.name in users
    )
    found = [
        [_rule(size, program.range_constraints) for size in value.shape]
        for value in values
        if isinstance(value, torch.Tensor)
    ]
    return found if any(map(any, found)) else None


def mend_derived_dimensions(program: Any) -> None:
    """`torch.export.load` files a size such as `8 * n` among the symbols, where tracing trips over it."""
    for node in program.graph.find_nodes(op="placeholder"):
        for size in getattr(node.meta.get("val"), "shape", ()):
            if not isinstance(size, int) and not size.node.expr.is_Symbol:
                known, expression = size.node.shape_env, size.node.expr
                known.var_to_range.pop(expression, None)
                example = known.backed_var_to_val.pop(expression, None)
                if example is not None and len(expression.free_symbols) == 1:
                    [symbol] = expression.free_symbols
                    offset = expression.subs(symbol, 0)
                    known.backed_var_to_val.setdefault(
                        symbol, (example - offset) // (expression.subs(symbol, 1) - offset)
                    )


def _rule(size: Any, ranges: Any) -> Json | None:
    if isinstance(size, int) or len(size.node.expr.free_symbols) != 1:
        return None
    expression = size.node.expr
    [symbol] = expression.free_symbols
    offset = int(expression.subs(symbol, 0))
    least = int(ranges[symbol].lower) if symbol in ranges else 0
    # PyTorch traces with sizes from 2, and takes the program to hold for 0 and 1 as well.
    least = least if least > 2 else 0
    return {
        "n": str(symbol),
        "least": least,
        "step": int(expression.subs(symbol, 1)) - offset,
        "offset": offset,
    }
