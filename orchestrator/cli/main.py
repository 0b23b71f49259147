"""Picks the command, and turns failures into messages and exit statuses."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

from device_agents.errors import Cancelled, Problem, UsageError
from orchestrator import exit_status
from orchestrator.text import nearest, printable
from orchestrator.version import VERSION

# A command's module is imported only when it runs, which keeps start-up short.
COMMANDS = {
    "run": "benchmark models or a suite (the default command)",
    "ab": "time two models, runtimes or settings against each other",
    "compare": "compare two stored runs",
    "export": "export a PyTorch model to a .pte file",
    "trace": "convert an ETDump to a Chrome trace",
    "devices": "list configured and connected devices",
    "doctor": "say what is missing, or self-test a device",
    "clean": "remove ptebench's files from devices",
    "report": "rebuild a run's report, or write another format",
    "view": "serve a run's report and open its traces in Perfetto",
    "upload": "upload a run folder to S3",
    "history": "list and plot the runs under an S3 prefix",
    "runner": "build a runner bundle",
    "matrix": "print a suite's GitHub Actions job matrix",
    "merge": "join run folders into one",
    "schema": "print the JSON Schema of suites, inventories or results",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    signal.signal(signal.SIGTERM, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(words)
        sys.stdout.flush()
        return status
    except Problem as problem:
        _complain(problem.message, problem.remedy)
        return exit_status.BAD_INPUT if isinstance(problem, UsageError) else exit_status.FAILED
    except (KeyboardInterrupt, Cancelled):
        print("Interrupted.", file=sys.stderr)
        return exit_status.INTERRUPTED
    except BrokenPipeError:
        # The reader left, as `head` does; keep Python's last flush from complaining too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return exit_status.FAILED
    except OSError as error:
        _complain(str(error), "Check the path, its permissions and the free disk space.")
        return exit_status.FAILED


def _dispatch(words: list[str]) -> int:
    named = bool(words) and words[0] in COMMANDS
    if words and not named:
        _refuse_misspelt_command(words[0])
    name = words[0] if named else "run"
    parser = argparse.ArgumentParser(
        prog=f"orchestrate {name}" if named else "orchestrate",
        description=COMMANDS[name] if named else "Benchmark ExecuTorch models on real devices.",
        epilog=None if named else _command_list(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would stop working when a new flag shares its start
    )
    if not named:
        parser.add_argument("--version", action="version", version=f"ptebench {VERSION}")
    command = importlib.import_module(f"orchestrator.cli.{name}")
    command.add_arguments(parser)
    rest = words[named:]
    # Intermixed parsing lets files follow flags, but it supports neither subcommands nor `--`.
    intermixed = name in ("run", "ab", "merge") and "--" not in rest
    args = parser.parse_intermixed_args(rest) if intermixed else parser.parse_args(rest)
    args.command_line = ("orchestrate", *words)
    return int(command.run(args))


def _refuse_misspelt_command(word: str) -> None:
    if word.isalpha() and not os.path.exists(word):
        hint = nearest(word, COMMANDS) or "`orchestrate --help` lists the commands."
        raise UsageError(f"{word!r} is neither a command nor a file", hint)


def _command_list() -> str:
    rows = (f"  {name:<9} {summary}" for name, summary in COMMANDS.items())
    return "\n".join(["commands (`orchestrate COMMAND --help` describes one):", *rows])


def _complain(message: str, remedy: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    if remedy:
        print(printable(remedy), file=sys.stderr)


def _interrupt(_number: int, _frame: FrameType | None) -> None:
    raise KeyboardInterrupt
