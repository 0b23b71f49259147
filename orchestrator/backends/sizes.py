"""How large the operands of an operator are."""

import math
import re
from collections.abc import Sequence

from orchestrator.catalogue.result.common import Operand


def size_of(operand: Operand) -> int:
    return math.prod(operand["shape"])


def bytes_of(operands: Sequence[Operand]) -> int:
    bits = (re.search(r"\d+", operand["dtype"]) for operand in operands)
    return (
        sum(size_of(one) * int(width[0] if width else 8) for one, width in zip(operands, bits, strict=True))
        // 8
    )
