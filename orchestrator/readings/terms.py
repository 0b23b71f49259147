"""The terms on which `ab` judges a pair of cases. They are stored, so that no later release changes them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from orchestrator.catalogue.metrics import ENERGY, LATENCY, Metric, judged
from orchestrator.catalogue.thresholds import Threshold, earlier_threshold, is_named, threshold_of
from orchestrator.plan.model import Case
from orchestrator.readings.generate import SERIES, paired_steps
from orchestrator.runfolder import CaseFolder
from orchestrator.statistics.looks import LEAST_LAST_SHARE
from orchestrator.statistics.rules import alpha_each, split_alpha

TERMS_NOTE = "terms"
LAST_LOOK_NOTE = "last_look"  # of the timed pairs
LAST_COUNT_NOTE = "last_count"  # of the pairs that count instructions


@dataclass(frozen=True)
class Terms:
    """Both mappings are by the metric's name."""

    thresholds: Mapping[str, Threshold]
    alphas: Mapping[str, float]
    planned_looks: bool = True  # false for a run of a release that looked after every second pair

    @classmethod
    def of_case(cls, case: Case, pair_count: int) -> "Terms":
        asked, passes = case.settings.threshold, case.settings.passes
        metrics = [metric for metric, _ in judged()]
        # The metrics of one step share one interval, so its first stands for all.
        steps = (
            [SERIES[step] for step in paired_steps(case)] if case.language and "generate" in passes else []
        )
        leading = [metric for metric in (LATENCY, ENERGY) if metric.is_measured_by(passes)]
        guards = [metric for metric, judging in judged() if judging.guard and judging.paired]
        named = sum(is_named(asked, metric) for metric in guards)
        deciding, watched = split_alpha(pair_count, len(steps) + len(leading) + named, len(guards) - named)
        return cls(
            {metric.name: threshold_of(asked, metric) for metric in metrics},
            {metric.name: deciding if is_deciding(case, metric) else watched for metric in metrics},
        )


def is_deciding(case: Case, metric: Metric) -> bool:
    """Whether the user compares for this metric's sake, and does not only have it watched."""
    return not (metric.judging and metric.judging.guard) or is_named(case.settings.threshold, metric)


def fix_terms(new: CaseFolder, pair_count: int) -> Terms:
    """Before the first pair is measured."""
    new.add_note(TERMS_NOTE, asdict(Terms.of_case(new.case, pair_count)))
    return stored_terms(new, pair_count)


def stored_terms(new: CaseFolder, pair_count: int) -> Terms:
    if note := new.note(TERMS_NOTE, "thresholds", "alphas"):
        return Terms({name: Threshold(**one) for name, one in note["thresholds"].items()}, note["alphas"])
    asked, alpha = new.case.settings.threshold, alpha_each(pair_count, new.case.family_size)
    thresholds = {metric.name: earlier_threshold(asked, metric) for metric, _ in judged()}
    return Terms(thresholds, dict.fromkeys(thresholds, alpha), planned_looks=False)


def last_share(new: CaseFolder, note_name: str) -> float:
    """Of the error, for the look that ended the sampling. An interruption counts as the budget's end."""
    if note := new.note(note_name, "share"):
        return float(note["share"])
    return LEAST_LAST_SHARE if new.case.settings.launches is None else 1.0
