"""How far outputs are from a reference, and whether that is acceptable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from orchestrator.catalogue.result.outputs import Difference, OutputDifference, Tolerances
from orchestrator.catalogue.settings import Settings
from orchestrator.formats.arrays import Array
from orchestrator.tensors.resemblance import divergence, unlikeness


@dataclass(frozen=True)
class Tolerance:
    """Without `atol`, `rtol` also allows that share of the reference's mean magnitude."""

    atol: float | None = None
    rtol: float | None = None
    min_sqnr: float | None = None
    max_kl: float | None = None  # for logits, in nats
    resolution: float | None = None  # with it, the output must also vary as the reference does


EXACT = Tolerance(atol=0.0)
# Rounding to few bits moves single elements far, so those precisions are judged on the whole tensor.
DEFAULTS = {
    "fp32": Tolerance(rtol=1e-3, max_kl=1e-3, resolution=1e-5),
    "fp16": Tolerance(min_sqnr=30.0, max_kl=0.05, resolution=2**-10),
    "bf16": Tolerance(min_sqnr=20.0, max_kl=0.2, resolution=2**-7),
    "int8": Tolerance(min_sqnr=15.0, max_kl=0.5, resolution=1e-3),
    "8da4w": Tolerance(min_sqnr=8.0, max_kl=1.0, resolution=1e-3),
}
_CLOSE_DISTRIBUTION = 0.05  # of the divergence that a constant output has

Logits = Literal["classes", "tokens"] | None  # what the first output is known to be


def compare_outputs(
    actual: Sequence[Array],
    expected: Sequence[Array],
    settings: Settings,
    precision: str = "fp32",
    logits: Logits = None,
) -> Difference:
    """`mismatch` is null when every output is within tolerance. `sqnr_db` is null where it is infinite."""
    outputs = []
    mismatch = None
    if len(actual) != len(expected):
        mismatch = f"there are {len(actual)} outputs, and the reference has {len(expected)}"
    else:
        for index, (one, other) in enumerate(zip(actual, expected, strict=True)):
            tolerance = _tolerance(one, settings, precision)
            if logits and index == 0 and _are_logits(one, other):
                outputs.append(_compare_logits(one, other, tolerance, logits))
            else:
                outputs.append(_compare(one, other, tolerance))
            if outputs[-1]["mismatch"] and not mismatch:
                mismatch = f"output {index} {outputs[-1]['mismatch']}"
    errors = [one["max_abs_error"] for one in outputs if one["max_abs_error"] is not None]
    ratios = [one["sqnr_db"] for one in outputs if one["sqnr_db"] is not None]
    return {
        "mismatch": mismatch,
        "max_abs_error": max(errors, default=None),
        "sqnr_db": min(ratios, default=None),
        "outputs": outputs,
    }


def _tolerance(output: Array, settings: Settings, precision: str) -> Tolerance:
    given = Tolerance(settings.atol, settings.rtol, settings.min_sqnr)
    if given != Tolerance():
        return given
    if output.dtype.kind in "biu":
        return EXACT
    return DEFAULTS["fp16" if precision == "fp32" and output.dtype == np.float16 else precision]


def _are_logits(actual: Array, expected: Array) -> bool:
    """Each row of both must give a distribution."""
    if actual.shape != expected.shape or not 1 <= actual.ndim <= 3 or actual.shape[-1] < 2 or not actual.size:
        return False
    return all(one.dtype.kind == "f" and np.isfinite(one.max(axis=-1)).all() for one in (actual, expected))


def _compare_logits(actual: Array, expected: Array, tolerance: Tolerance, kind: Logits) -> OutputDifference:
    figures, found = _compare(actual, expected, tolerance), divergence(actual, expected)
    if kind == "tokens" and figures["max_abs_error"] is not None:
        # What all of a row's logits share changes no probability, so it is neither signal nor noise.
        is_close = tolerance.max_kl and found < _CLOSE_DISTRIBUTION * divergence(
            np.zeros_like(actual), expected
        )
        by_ratio = replace(tolerance, atol=None, rtol=None, min_sqnr=None if is_close else tolerance.min_sqnr)
        centred = _compare(_centred(actual), _centred(expected), by_ratio)
        by_element = _compare(actual, expected, replace(tolerance, min_sqnr=None))
        figures["sqnr_db"] = centred["sqnr_db"]
        figures["mismatch"] = by_element["mismatch"] or centred["mismatch"]
    if math.isfinite(found):
        figures["kl_divergence"] = found
    if tolerance.max_kl is not None and found > tolerance.max_kl and not figures["mismatch"]:
        figures["mismatch"] = f"has a KL divergence of {found:.3g}, above {tolerance.max_kl:g}"
    return figures


def _centred(logits: Array) -> Array:
    centred: Array = logits - logits.mean(axis=-1, keepdims=True, where=np.isfinite(logits), dtype=np.float64)
    return centred


def _compare(actual: Array, expected: Array, tolerance: Tolerance) -> OutputDifference:
    limits: Tolerances = {"atol": tolerance.atol, "rtol": tolerance.rtol, "min_sqnr": tolerance.min_sqnr}
    figures: OutputDifference = {
        "max_abs_error": None,
        "sqnr_db": None,
        "tolerance": limits,
        "mismatch": None,
    }
    if actual.shape != expected.shape:
        return {**figures, "mismatch": f"has shape {list(actual.shape)}, not {list(expected.shape)}"}
    finite = np.isfinite(actual) & np.isfinite(expected)
    strays = np.count_nonzero(~(finite | (actual == expected) | (np.isnan(actual) & np.isnan(expected))))
    if strays:
        return {**figures, "mismatch": f"differs by NaN or infinity in {strays} of {actual.size} elements"}
    with np.errstate(over="ignore"):
        error, signal = _errors(actual[finite], expected[finite])
        sqnr = _level(signal) - _level(error) if error.any() else math.inf
        mismatch = _mismatch(error, signal, sqnr, tolerance)
    if not mismatch and tolerance.resolution and error.any() and actual.dtype.kind == "f":
        # What both rule out takes the value of a middling element.
        middle = np.median(expected[finite])
        sides = (np.where(finite, one, middle).astype(np.float64) for one in (actual, expected))
        mismatch = unlikeness(next(sides), next(sides), tolerance.resolution)
    largest = float(error.max(initial=0))
    return {
        **figures,
        "max_abs_error": largest,
        "sqnr_db": sqnr if math.isfinite(sqnr) else None,
        "mismatch": mismatch,
    }


def _errors(actual: Array, expected: Array) -> tuple[Array, Array]:
    """Each element's error, and the reference's magnitude."""
    wide = np.result_type(actual, expected, np.float64)
    error = np.minimum(np.abs(actual.astype(wide) - expected.astype(wide)), np.finfo(np.float64).max)
    if actual.dtype.kind in "iu" and expected.dtype.kind in "iu":
        error = np.maximum(error, actual != expected)  # float64 merges neighbours above 2**53
    return error, np.abs(expected.astype(wide))


def _level(magnitudes: Array) -> float:
    """Energy in decibels, scaled so that the squares neither overflow nor vanish."""
    peak = float(magnitudes.max())
    if peak == 0:
        return -math.inf
    return 20 * math.log10(peak) + 10 * math.log10(float(np.square(magnitudes / peak).sum()))


def _mismatch(error: Array, signal: Array, sqnr: float, tolerance: Tolerance) -> str | None:
    if tolerance.min_sqnr is not None and sqnr < tolerance.min_sqnr:
        if not signal.any():
            return f"is off by up to {error.max():.3g}, where the reference is all zeros"
        return f"has an SQNR of {sqnr:.1f} dB, below {tolerance.min_sqnr:g} dB"
    if (tolerance.atol is None and tolerance.rtol is None) or not error.any():
        return None
    rtol = tolerance.rtol or 0.0
    atol = rtol * float((signal / signal.size).sum()) if tolerance.atol is None else tolerance.atol
    if outside := np.count_nonzero(error > atol + rtol * signal):
        return f"is off by up to {error.max():.3g}, with {outside} of {error.size} elements out of tolerance"
    return None
