"""The search for the first slower build. What to do next follows from the comparisons so far alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import DEFAULT_THRESHOLD, metric_named
from orchestrator.catalogue.result import Comparison, Document, Result
from orchestrator.catalogue.result.ranking import Bisect
from orchestrator.catalogue.settings import TOLERANCES
from orchestrator.catalogue.thresholds import aimed_at, threshold_of
from orchestrator.plan.model import Bisection, Pair

MOST_ATTEMPTS = 4  # at one comparison, each twice as long as the last
CONFIRMING = "confirm"  # the value of `step` in such a case's variant starts with it
# So that a change of the usual threshold is found, and does not lie on the edge.
_FIRST_THRESHOLD = DEFAULT_THRESHOLD / 2
_LARGEST_SHARE = 0.5


@dataclass(frozen=True)
class Question:
    """Is `new` slower than `base`? Both are places in the list of builds."""

    base: int
    new: int
    threshold: float | None  # None leaves the user's
    attempt: int
    confirming: bool = False


class Search:
    def __init__(self, bisection: Bisection, pairs: Sequence[Pair], document: Document) -> None:
        self._bisection = bisection
        # Identical files share a key, and with it every answer.
        self._keys = [build.identity or f"unbuilt {build.name}" for build in bisection.builds]
        key_of = {build.name: key for build, key in zip(bisection.builds, self._keys, strict=True)}
        results = {result["id"]: result for result in document["results"]}
        self._failures = {key_of[build.name]: build.skipped for build in bisection.builds if build.skipped}
        self._answers: dict[tuple[str, str, bool], list[Comparison]] = {}
        self.obstacle: str | None = None
        self.metric = bisection.metric or (
            "decode_rate"
            if any(one["metric"] == "decode_rate" for one in document["comparisons"])
            else "latency"
        )
        self._of_quality = of_quality = metric_named(self.metric).over_samples
        by_case = {
            one["new"]["case"]: one
            for one in document["comparisons"]
            if one["new"] and one["metric"] == self.metric
        }
        for pair in pairs:
            base, new = results[pair.base], results[pair.new]
            confirming = new["variant"]["step"].startswith(CONFIRMING)
            comparison = by_case.get(pair.new)
            measured = comparison is not None and (of_quality or comparison["ratio"] is not None)
            measured = measured and lookup(comparison, "verdict") != "missing"
            error = base["error"] or new["error"]
            failed = [one for one in (base, new) if _is_at_fault(one)]
            if not error and _leaves_tolerance_unchecked(new, document):
                error = f"a tolerance was given, but the outputs of {new['model']} were not compared"
            if not failed and new["error"] and lookup(comparison, "outputs.agree") is False:
                failed = [new]  # by the user's tolerance
            if comparison and measured and of_quality:  # wrong outputs are what this search looks for
                asked = key_of[base["model"]], key_of[new["model"]], confirming
                self._answers.setdefault(asked, []).append(comparison)
            elif not failed and lookup(comparison, "outputs.turned_non_finite"):
                self._failures[key_of[new["model"]]] = "its outputs hold NaN or infinity"
            elif failed and not (confirming and measured):
                self._failures |= {key_of[one["model"]]: one["error"] or "" for one in failed}
            elif comparison and measured and (failed or not error):
                asked = key_of[base["model"]], key_of[new["model"]], confirming
                self._answers.setdefault(asked, []).append(comparison)
            else:
                title, why = metric_named(self.metric).title, lookup(comparison, "reason")
                self.obstacle = error or f"{new['model']} gave no verdict on {title}" + f": {why}" * bool(why)
        self._usable = [place for place, key in enumerate(self._keys) if key not in self._failures]

    def question(self) -> Question | None:
        """None when the search is over."""
        asked = self._open_question()
        attempts = 1 if self._of_quality else MOST_ATTEMPTS  # the same samples would give the same figures
        return asked if asked and asked.attempt < attempts and not self.obstacle else None

    def outcome(self) -> Bisect:
        names, asked = [build.name for build in self._bisection.builds], self._open_question()
        good, bad = self._bounds()
        narrowed = bad is not None and (asked is None or asked.confirming)
        found: Bisect = {
            "state": "found" if narrowed else "undecided" if asked else "none",
            "first_bad": names[bad] if bad is not None and narrowed else None,
            "last_good": names[good] if bad is not None else None,
            "confirmed": bad is not None and self._verdict(good, bad, confirming=True) == "slower",
            "candidates": names[good + 1 : bad + 1] if bad is not None else [],
            "skipped": {
                name: self._failures[key]
                for name, key in zip(names, self._keys, strict=True)
                if key in self._failures
            },
            "metric": self.metric,
            "builds": len(names),
            "oldest": names[0],
            "newest": names[-1],
            "same_file": self._keys[0] == self._keys[-1],
            "reason": None,
        }
        if len(self._usable) < 2:
            return {**found, "state": "unfinished", "reason": "fewer than two builds could be measured"}
        if self.obstacle or self.question():
            return {**found, "state": "unfinished", "reason": self.obstacle or "the search has not finished"}
        ends = {"oldest": names[0], "newest": names[-1]}
        failed = [f"the {end} build, {name}," for end, name in ends.items() if name in found["skipped"]]
        if failed and bad is None:  # the change may lie beyond the builds that ran
            return {**found, "state": "unfinished", "reason": f"{' and '.join(failed)} could not be measured"}
        if asked and not narrowed:
            found["reason"] = f"{names[asked.new]} against {names[asked.base]} stayed inconclusive"
            found["reason"] = f"{found['reason']}{', on so few samples' * self._of_quality}"
        return found

    def _open_question(self) -> Question | None:
        if len(self._usable) < 2:
            return None
        first, (good, bad) = self._usable[0], self._bounds()
        if bad is None:
            default = (
                None
                if self._of_quality or self._bisection.settings.threshold is not None
                else _FIRST_THRESHOLD
            )
            return None if good == self._usable[-1] else self._ask(first, self._usable[-1], default)
        threshold = self._threshold(first, bad)
        if between := [place for place in self._usable if good < place < bad]:
            return self._ask(first, between[len(between) // 2], threshold)
        return None if self._verdict(good, bad, confirming=True) else self._ask(good, bad, threshold, True)

    def _bounds(self) -> tuple[int, int | None]:
        """The first build known to be slower than the oldest, and the last before it known not to be."""
        verdicts = {place: self._verdict(self._usable[0], place) for place in self._usable}
        bad = next((place for place, verdict in verdicts.items() if verdict == "slower"), None)
        good = [place for place, verdict in verdicts.items() if verdict and (bad is None or place < bad)]
        return max(good, default=0), bad

    def _threshold(self, first: int, bad: int) -> float | None:
        """At most half of the change that is sought, so that both answers are clear of it."""
        known = self._answers[self._keys[first], self._keys[bad], False][-1]
        metric = metric_named(self.metric)
        asked = threshold_of(aimed_at(self._bisection.settings.threshold, metric), metric)
        before = known["base"]["value"] if known["base"] else None
        largest = max(
            abs((one[-1]["ratio"] or 1) - 1)
            for one in self._answers.values()
            if one[-1]["verdict"] == "slower"
        )
        if self._of_quality:  # few samples rule out only a large change
            return min(largest / 2, _LARGEST_SHARE) or None
        return min(asked.share_of(before), largest / 2)

    def _ask(self, base: int, new: int, threshold: float | None, confirming: bool = False) -> Question:
        earlier = self._answers.get((self._keys[base], self._keys[new], confirming), ())
        return Question(base, new, threshold, len(earlier), confirming)

    def _verdict(self, base: int, new: int, confirming: bool = False) -> str | None:
        """None until one is reached."""
        if self._keys[base] == self._keys[new]:
            return "same"
        answers = self._answers.get((self._keys[base], self._keys[new], confirming))
        return answers[-1]["verdict"] if answers and answers[-1]["verdict"] != "inconclusive" else None


def _leaves_tolerance_unchecked(new: Result, document: Document) -> bool:
    own = (one for one in document["comparisons"] if lookup(one, "new.case") == new["id"])
    is_given = any(lookup(new, f"settings.{name}") is not None for name in TOLERANCES)
    return is_given and all(lookup(one, "outputs.agree") is None for one in own)


def _is_at_fault(result: Result) -> bool:
    """A build is not to blame for an interruption, a lost device or a partner that crashed."""
    crashed = any("other side" not in (failure["error"] or "") for failure in result["failures"])
    return crashed or lookup(result, "correctness.status") == "failed"
