"""What `run`, `ab` and `merge` do once they have a plan or a finished run."""

import argparse
import sys
from collections.abc import Callable

from device_agents.errors import UsageError
from orchestrator.catalogue.passes import LANGUAGE_PASSES
from orchestrator.catalogue.result import Document
from orchestrator.catalogue.settings import SETTINGS, flag_of
from orchestrator.catalogue.text import printable
from orchestrator.cli import options
from orchestrator.execute.display import for_standard_error
from orchestrator.pipeline import run as pipeline
from orchestrator.pipeline.documents import summary
from orchestrator.plan.model import Plan
from orchestrator.runfolder import dump_json


def start_or_resume(args: argparse.Namespace, make_plan: Callable[[], Plan]) -> int:
    display = for_standard_error()
    wait = pipeline.DEFAULT_WAIT_SECONDS if args.wait is None else args.wait
    if args.resume is None:
        plan = make_plan()
        _warn_of_idle_flags(args, plan)
        return show(pipeline.start(plan, args.out, display, wait), args)
    if args.out and args.out.resolve() != args.resume.resolve():
        raise UsageError("--resume finishes a run in its own folder", "Leave out --out.")
    if options.overrides(args) or args.targets or args.devices:
        print("note: --resume keeps the models, devices and settings of the stored plan", file=sys.stderr)
    return show(pipeline.resume(args.resume, options.delivery(args), display, wait), args)


def show(finished: pipeline.Finished, args: argparse.Namespace) -> int:
    if args.json:
        sys.stdout.write(dump_json(finished.document))
    else:
        print(summary(finished.run, finished.document, args.verbose))
    for note in [*finished.notes, *_farm_costs(finished.document)]:
        print(printable(note), file=sys.stderr if args.json else sys.stdout)
    sys.stdout.flush()
    for problem in finished.problems:
        print(f"error: {printable(problem, lines=True)}", file=sys.stderr)
    if finished.interrupted:
        print(printable(finished.advice), file=sys.stderr)
    return finished.exit_status


def _warn_of_idle_flags(args: argparse.Namespace, plan: Plan) -> None:
    if plan.bisect:  # it has no cases yet
        return
    planned = {name for case in plan.cases for name in case.settings.passes}
    planned -= set(LANGUAGE_PASSES)
    planned.update(*(LANGUAGE_PASSES for case in plan.cases if case.steps))  # other passes generate too
    for name in options.settings(args):
        if (needed := SETTINGS[name].passes) and planned.isdisjoint(needed):
            print(
                f"warning: {flag_of(name)} has no effect without the {needed[0]} pass; see --passes",
                file=sys.stderr,
            )


def _farm_costs(document: Document) -> list[str]:
    minutes = [entry["device_minutes"] for entry in document.get("device_farm", ())]
    known = [amount for amount in minutes if amount is not None]
    lines = [f"Device Farm: {sum(known):g} device minutes used"] if known else []
    if len(known) < len(minutes):
        lines.append("Device Farm: the minutes of a run are not known yet; the console will show them")
    return lines
