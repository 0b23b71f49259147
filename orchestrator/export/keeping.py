"""`--keep PATTERN=PRECISION`: which modules get another precision than the rest."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from device_agents.errors import UsageError
from orchestrator.backends import BY_NAME
from orchestrator.catalogue.text import nearest

KEPT_PRECISIONS = {name: one.kept_precisions for name, one in sorted(BY_NAME.items()) if one.kept_precisions}
_LISTED = 8


class Rule(NamedTuple):
    pattern: str
    precision: str

    @classmethod
    def parse(cls, text: str) -> "Rule":
        pattern, _, precision = (part.strip() for part in text.rpartition("="))
        if not pattern or not precision:
            raise UsageError(f"--keep {text} is not PATTERN=PRECISION", "Write it like classifier=fp32.")
        return cls(pattern, precision.casefold())

    def covers(self, module: str) -> bool:
        """A module is kept together with all that it holds."""
        return any(fnmatchcase(module, self.pattern + inner) for inner in ("", ".*"))

    def __str__(self) -> str:
        return f"{self.pattern}={self.precision}"


def rules_of(texts: Iterable[str]) -> list[Rule]:
    return [Rule.parse(text) for text in texts]


def kept_precision(texts: Iterable[str], module: str) -> str | None:
    """The last rule that covers it decides."""
    return next((rule.precision for rule in reversed(rules_of(texts)) if rule.covers(module)), None)


def check_precisions(texts: Collection[str], backend: str) -> None:
    if texts and backend not in KEPT_PRECISIONS:
        raise UsageError(f"--keep is for {', '.join(KEPT_PRECISIONS)}, not {backend}", "Leave it out.")
    for rule in rules_of(texts):
        if rule.precision not in (allowed := KEPT_PRECISIONS[backend]):
            raise UsageError(
                f"{backend} cannot keep {rule.pattern} in {rule.precision}", f"Give {' or '.join(allowed)}."
            )


def check_matches(texts: Iterable[str], modules: Collection[str]) -> None:
    for rule in rules_of(texts):
        if not any(map(rule.covers, modules)):
            inner = f"*.{rule.pattern}"
            hint = f"Did you mean '{inner}'?" if any(map(Rule(inner, "").covers, modules)) else ""
            outermost = sorted(filter(None, modules), key=lambda name: name.count("."))[:_LISTED]
            listing = f"Its modules begin with {', '.join(outermost)}." if outermost else "Write '*'."
            raise UsageError(
                f"--keep {rule} matches no module",
                f"{hint or nearest(rule.pattern, modules)} {listing}".strip(),
            )
