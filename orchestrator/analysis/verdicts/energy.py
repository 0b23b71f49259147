"""The verdict of `ab` on joules, from the sides' alternating windows."""

from dataclasses import replace

from orchestrator.analysis.draft import Draft
from orchestrator.analysis.energy import measurements
from orchestrator.analysis.verdicts.entry import Sides
from orchestrator.catalogue.metrics import ENERGY
from orchestrator.catalogue.result import Comparison
from orchestrator.readings.terms import Terms
from orchestrator.statistics.earlier import earlier_estimate
from orchestrator.statistics.rules import paired_estimate


def compare_energy(sides: Sides, terms: Terms, base: Draft, new: Draft) -> Comparison:
    sides = replace(sides, design="alternating", alpha=terms.alphas[ENERGY.name])
    before, after = (measurements(side.folder)[0] if ENERGY.of(side.result) else {} for side in (base, new))
    pairs = [(one, after[index]) for index, one in before.items() if index in after]
    ratios = [other.total.joules / one.total.joules for one, other in pairs if one.meter == other.meter]
    if not ratios:
        return sides.unjudged(ENERGY)
    meter = pairs[0][0].meter
    new.result["caveats"].append(f"The energy is from {meter.title}; that leaves out {meter.leaves_out}.")
    if terms.planned_looks:
        estimate = paired_estimate(ratios, sides.alpha)
    else:
        estimate = earlier_estimate(ratios, sides.alpha, sequential=False)
    advice = "ask for more --launches, or a longer --energy-window"
    return sides.judged(ENERGY, estimate, (len(ratios), len(ratios)), advice)
