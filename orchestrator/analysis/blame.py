"""Which modules spoil the quality, and the `--keep` that wins back the most of it for the least time."""

import glob
import shlex
from collections.abc import Mapping
from typing import Any

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result.quality import FirstDifference, KeepAdvice, ModuleHarm
from orchestrator.catalogue.samples import DIAGNOSIS, FIRST_DIFFERENCE, PASS, decibels
from orchestrator.catalogue.wording import plural
from orchestrator.export.keeping import Rule
from orchestrator.runfolder import DamagedFile, read_json

# A remedy's worth is the decibels of error that it removes, less these prices. With harm that is spread
# evenly, no remedy is then worth anything.
_PRICE_OF_ALL_TIME = {"fp32": 10.0, "fp16": 10.0, "int8": 2.5}
_PRICE_OF_A_FLAG = 0.1
_LEAST_WORTH = 0.5


def analyse(draft: Draft) -> None:
    """Comes after the profile, which has the modules' times."""
    if not (quality := draft.result.get("quality")):
        return
    folder = draft.folder
    if found := folder.note(FIRST_DIFFERENCE, "module"):
        quality["first_difference"] = _first_difference(found)
    if DIAGNOSIS not in folder.case.attachments:
        reason = folder.case.job[PASS].get("undiagnosed", "only a spec that ptebench quantizes has it")
        for key in ("by_module", "advice"):
            draft.unmeasured(f"{PASS}.{key}", reason)
        return
    try:
        diagnosis = read_json(folder.attachment(DIAGNOSIS))
    except ValueError as error:
        raise DamagedFile(folder.attachment(DIAGNOSIS), error) from error
    profiled = {one["module"]: one for one in lookup(draft.result, "profile.by_module") or ()}
    quality["by_module"] = harms = [_harm(one, diagnosis, profiled) for one in diagnosis["by_module"]]
    if any(one["ms"] is None for one in harms):
        draft.unmeasured(f"{PASS}.by_module.ms", "the trace pass did not time that module by itself")
    if found and found["module"] is not None:
        draft.unmeasured(f"{PASS}.advice", "the backend does more harm than quantizing does")
        return
    quality["advice"] = advise(diagnosis, {name: one["share"] for name, one in profiled.items()})
    if quality["advice"] is None:
        draft.unmeasured(f"{PASS}.advice", "no module can be kept in another precision")


def _harm(row: Json, diagnosis: Json, profiled: Mapping[str, Any]) -> ModuleHarm:
    is_divergence = diagnosis["measure"] == "kl_divergence"
    return {
        "module": row["module"],
        "harm": row["harm"],
        "sqnr_db": None if is_divergence else decibels(row["alone"]),
        "kl_divergence": row["alone"] if is_divergence else None,
        "ms": profiled.get(row["module"], {}).get("self_ms") or None,
    }


def advise(diagnosis: Json, time_shares: Mapping[str, float | None]) -> KeepAdvice | None:
    """Where a module's share of the time is not known, its share of the arithmetic stands in."""
    if not diagnosis["remedies"] or not diagnosis["whole"]:
        return None

    def timed(remedy: Json) -> float | None:
        shares = [time_shares.get(name) for name in remedy["modules"]]
        return None if None in shares else sum(filter(None, shares))

    def work(remedy: Json) -> float:
        rules = [Rule(name, "") for name in remedy["modules"]]
        return sum(one for name, one in diagnosis["work"].items() if any(rule.covers(name) for rule in rules))

    def worth(remedy: Json) -> float:
        price = _PRICE_OF_ALL_TIME[remedy["precision"]] * (timed(remedy) or work(remedy))
        return (
            decibels(remedy["left"] / diagnosis["whole"]) - price - _PRICE_OF_A_FLAG * len(remedy["modules"])
        )

    best = max(diagnosis["remedies"], key=worth)
    if worth(best) < _LEAST_WORTH:
        text = "The harm is spread over the modules, so no --keep wins back much for its time."
        return {"flag": None, "removes": None, "time_share": None, "text": text}
    removes, share = 1 - best["left"] / diagnosis["whole"], timed(best)
    what = "KL divergence" if diagnosis["measure"] == "kl_divergence" else "output's noise"
    cost = f"{work(best):.0%} of the arithmetic" if share is None else f"{share:.0%} of the time"
    rules = (Rule(glob.escape(name), best["precision"]) for name in best["modules"])
    return {
        "flag": " ".join(f"--keep {shlex.quote(str(rule))}" for rule in rules),
        "removes": removes,
        "time_share": share,
        "text": f"Keeping {plural(len(best['modules']), 'module')} in {best['precision']}, with {cost}, "
        f"removed {min(removes, 0.99):.0%}{' or more' * (removes > 0.99)} of the {what} in PyTorch. Add:",
    }


def _first_difference(found: Json) -> FirstDifference:
    text = "The device's outputs are further off than this precision explains"
    if found["module"] is not None:
        level = "with NaN or infinity" if found["sqnr_db"] is None else f"at {found['sqnr_db']:.1f} dB"
        after = "" if found["after"] is None else f", after {_named(found['after'])} still agreed"
        text += f". The first layer that differs from PyTorch's is {_named(found['module'])}, {level}{after}."
    elif found["obstacle"]:
        text += f", and its layers could not be compared: {found['obstacle'].rstrip('.')}."
    else:
        text += ", but each layer agrees with PyTorch's. Suspect the reference, an overflow or a fusion."
    return {
        "module": found["module"],
        "after": found.get("after"),
        "sample": found.get("sample"),
        "sqnr_db": found.get("sqnr_db"),
        "text": text,
    }


def _named(module: str) -> str:
    return module or "the model's own forward"
