"""Whether a long run held its speed, and why not."""

from orchestrator.catalogue.figures import why_unmeasured
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.units import PER_SECOND, SECONDS
from orchestrator.catalogue.wording import plural
from orchestrator.report.figures import duration
from orchestrator.report.sections import paragraph

_CAUSES = {"heat": "from heat", "clock_cap": "under a clock cap", "other_load": "under other load"}


def section(result: Result, detailed: bool) -> list[str]:
    if not (sustained := result.get("sustained")):
        return []
    course = "held its speed"
    if sustained["cause"]:
        cause = _CAUSES.get(sustained["cause"], "for no known reason")
        course = f"slowed after {SECONDS.show(sustained['slowed_after_s'])} {cause}: {sustained['evidence']}"
    elif sustained["stability"] is None:
        course = f"has no stability: {why_unmeasured(result, 'sustained.stability')}"
    length = SECONDS.show(sustained["duration_s"]) + ("" if sustained["complete"] else ", cut short")
    best = PER_SECOND.show(sustained["best_per_s"]).replace("/", f"{sustained['per']}s/")
    lines = paragraph(f"Sustained for {length}: {best} at best. It {course}.")
    if detailed and (paced := sustained["paced"]):
        frames = f"{plural(paced['frames'], 'frame')} at {paced['frames_per_s']:g}/s"
        lines += paragraph(f"Paced: {frames}, p99 latency {duration(paced['latency_p99_ms'])}")
    return lines
