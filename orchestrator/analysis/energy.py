"""Watts, and the joules of an inference above idle. The unit of statistics is the launch."""

from collections.abc import Sequence

from device_agents.meters.meter import Unusable
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.timing import over_launches
from orchestrator.catalogue.result.energy import Energy, RailEnergy
from orchestrator.catalogue.warnings import Warn
from orchestrator.readings.energy import NOTE, PASS, Measurement, counts_tokens, read_launch
from orchestrator.runfolder import CaseFolder
from orchestrator.statistics.summaries import mean, median

_JOULES = "energy.joules_per_inference"
_SMALLEST_RISE = 0.01  # of the idle power


def measurements(folder: CaseFolder) -> tuple[dict[int, Measurement], str | None]:
    """The usable launches by number, and what was last wrong with another."""
    note = folder.note(NOTE, "sources", "problem") or {"sources": [], "problem": None}
    found, problem = {}, note["problem"]
    for launch in folder.launches(PASS):
        try:
            if launch.ok:
                found[launch.outcome["index"]] = read_launch(launch, note["sources"], folder.case.settings)
        except Unusable as unusable:
            problem = str(unusable)
    first = next(iter(found.values()), None)  # two meters' figures are never pooled
    return {index: one for index, one in found.items() if first and one.meter is first.meter}, problem


def analyse(draft: Draft) -> None:
    energy: Energy = {
        "source": None,
        "meter": None,
        "leaves_out": None,
        "per": "token" if counts_tokens(draft.folder.case) else "inference",
        "watts": None,
        "idle_watts": None,
        "joules_per_inference": {"median": None, "ci95": None, "per_launch": []},
        "window_s": None,
        "rails": [],
    }
    draft.result["energy"] = energy
    found, problem = measurements(draft.folder)
    if not (launches := list(found.values())):
        draft.unmeasured("energy", problem or "no energy launch finished")
        return
    meter = launches[-1].meter
    energy["source"], energy["meter"], energy["leaves_out"] = meter.name, meter.title, meter.leaves_out
    energy["window_s"] = launches[-1].window_s
    # All else is of the launch or two that give the median, so that the rails add up to it.
    ranked = sorted(launches, key=lambda launch: launch.total.joules)
    middle = ranked[(len(ranked) - 1) // 2 : len(ranked) // 2 + 1]
    watts = energy["watts"] = mean([launch.total.watts for launch in middle])
    idle = energy["idle_watts"] = mean([launch.total.idle_watts for launch in middle])
    joules = [launch.total.joules for launch in launches]
    rose = min(joules) > 0 and watts > idle * (1 + _SMALLEST_RISE)
    energy["rails"] = _rails(middle, rose)
    if rose:
        energy["joules_per_inference"] = over_launches(draft, _JOULES, joules)
    else:
        draft.unmeasured(
            _JOULES,
            f"The model's power is lost in the noise of {meter.title}. "
            "Stop other work on the device, or give a longer --energy-window.",
        )
    if problem and len(launches) < len(draft.folder.launches(PASS)) - min(found):
        message = f"Energy comes from only {len(launches)} of the launches"
        draft.warn(Warn.ENERGY_LAUNCHES_LOST, message, problem)


def _rails(launches: Sequence[Measurement], rose: bool) -> list[RailEnergy]:
    rails: list[RailEnergy] = []
    for name, counted in dict.fromkeys(key for launch in launches for key in launch.rails):
        draws = [launch.rails[name, counted] for launch in launches if (name, counted) in launch.rails]
        rails.append(
            {
                "name": name,
                "counted": counted,
                "watts": median(draw.watts for draw in draws),
                "idle_watts": median(draw.idle_watts for draw in draws),
                "joules_per_inference": median(draw.joules for draw in draws) if rose else None,
            }
        )
    return sorted(rails, key=lambda rail: rail["idle_watts"] - rail["watts"])
