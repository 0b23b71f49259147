"""Which app's options were in effect, and what the model needs beyond that app's library."""

from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.settings import NO_APP
from orchestrator.catalogue.warnings import Warn
from orchestrator.plan.app_libraries import LIBRARIES, lacking
from orchestrator.plan.apps import options_of, row_of


def analyse(draft: Draft) -> None:
    case, device = draft.folder.case, draft.result["device_info"]
    if not device or case.settings.like == NO_APP:
        return
    like, options = row_of(case, device["platform"]), options_of(case, device["platform"])
    # The runner's word, since not every build can do as it is asked.
    loaded = (one.result for one in draft.folder.launches() if one.ok and "pool_spin" in one.result)
    told = next(loaded, {})
    draft.result["app"] = {
        "like": like,
        "load_mode": options.load_mode,
        "weight_cache": told.get("weight_cache"),
        "pool_spin": told.get("pool_spin"),
    }
    if told and told["pool_spin"] != options.pool_spin and draft.result["threads"] != 1:
        draft.result["caveats"].append(
            f"This runner cannot change how its threads spin: the spin was {told['pool_spin']}, "
            f"not {options.pool_spin}."
        )
    library = LIBRARIES[like]
    for part, remedy in lacking(case, library):
        draft.warn(Warn.NOT_IN_APP_LIBRARY, f"The model needs {part}, which {library.name} lacks", remedy)
