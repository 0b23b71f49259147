"""Builds and draws the report of 100 results: copies of two real results that have all the passes."""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from common import ORCHESTRATE, report, timed

from orchestrator import api
from orchestrator.catalogue.passes import PASSES
from orchestrator.demo import DEMO_MODEL
from orchestrator.runfolder import REPORT, RunFolder
from tests.support.browser import open_page, start_chromium
from tests.support.zoo import model_path

RESULTS = 100
DEVICES = 4
# From the start of navigation to the frame after the chosen result's four charts have painted.
DRAWN = """new Promise((done) => {
  const look = () => requestAnimationFrame(
    document.querySelectorAll("canvas").length < 4 ? look : () => done(performance.now() / 1000));
  look();
})"""


def hundred_results(scratch, models):
    brief = {"duration": 2, "energy_window": 0.5}  # the sustained pass alone would take five minutes a model
    measured = api.benchmark(
        *models, passes=PASSES, threads=1, profile_details=True, out=scratch / "real", **brief
    )
    assert measured.ok, [result.error for result in measured.results]
    real = RunFolder.open(measured.path)
    sources = [real.plan.cases[number // DEVICES % len(models)] for number in range(RESULTS)]
    cases = [
        replace(
            case, id=f"c{number}", model=f"{case.model}{number // DEVICES}", device=f"d{number % DEVICES}"
        )
        for number, case in enumerate(sources)
    ]
    run = RunFolder.create(scratch / "run", replace(real.plan, cases=tuple(cases)))
    for source, case in zip(sources, cases, strict=True):
        shutil.copytree(real.of(source).raw, run.of(case).raw, copy_function=os.link)
    return run


def seconds_to_draw(browser, path):
    with open_page(browser, viewport={"width": 1280, "height": 900}) as page:
        page.goto(path.as_uri())
        seconds = page.evaluate(DRAWN)
        assert page.locator(".cell").count() == RESULTS
        return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="default: a transformer of 156 calls, and the demo")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = hundred_results(Path(scratch), args.models or [model_path("small_calls"), DEMO_MODEL])
        command, page = [*ORCHESTRATE, "report", run.path], run.path / REPORT
        seconds, _ = timed(command)
        builds = []
        for _ in range(args.rounds):
            page.unlink()
            builds.append(timed(command)[0])
        with start_chromium() as browser:
            draws = [seconds_to_draw(browser, page) for _ in range(args.rounds)]
        met = [
            report("analysing every trace and timeline again from raw files", seconds, at_most=10, unit=" s"),
            report(
                "`orchestrate report` on an analysed run", statistics.median(builds), at_most=5, unit=" s"
            ),
            report("size of report.html", page.stat().st_size / 1e6, at_most=10, unit=" MB"),
            report("drawing it in Chromium", statistics.median(draws), at_most=2, unit=" s"),
        ]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
