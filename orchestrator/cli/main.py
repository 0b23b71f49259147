"""Picks the command, and turns failures into messages and exit statuses."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from device_agents.errors import Cancelled, Problem, UsageError
from orchestrator.catalogue import exit_status
from orchestrator.catalogue.text import nearest, printable
from orchestrator.cli.signals import ignore_signals, stop_on_signals
from orchestrator.cli.streams import tolerate_absent_readers
from orchestrator.version import VERSION

_USE_WSL = "Use WSL: run `wsl --install`, then install and run ptebench inside it."

# A command's module is imported only when it runs, which keeps start-up short.
COMMANDS = {
    "run": "benchmark models or a suite (the default command)",
    "ab": "time two models, runtimes or settings against each other",
    "bisect": "find the first slower build among many",
    "compare": "compare two stored runs",
    "export": "export a PyTorch model to a .pte file",
    "inspect": "say what a .pte holds, without running it",
    "trace": "convert an ETDump to a Chrome trace",
    "devices": "list configured and connected devices",
    "doctor": "say what is missing, or self-test a device",
    "clean": "remove ptebench's files from devices",
    "cache": "show or empty this host's exports, downloads and runners",
    "report": "rebuild a run's report, or write another format",
    "view": "serve a run's report and open its traces in Perfetto",
    "upload": "upload a run folder to S3",
    "history": "list and plot the runs in a folder or under an S3 prefix",
    "runner": "build a runner bundle",
    "matrix": "print a suite's GitHub Actions job matrix",
    "merge": "join run folders into one",
    "schema": "print the JSON Schema of suites, inventories or results",
}


def main(argv: Sequence[str] | None = None) -> int:
    if sys.platform == "win32":
        complain(UsageError(f"ptebench {VERSION} does not run on Windows", _USE_WSL))
        return exit_status.BAD_INPUT
    gc.set_threshold(50_000)  # importing makes many objects and no garbage
    try:
        status, problem = attempt(sys.argv[1:] if argv is None else argv)
        if argv is None:
            ignore_signals()
    except KeyboardInterrupt:  # between two lines that no command covers
        return exit_status.INTERRUPTED
    if problem:
        complain(problem)
    gc.freeze()  # spares the interpreter's last collection, which frees nothing that exiting won't
    return status


def attempt(words: Sequence[str]) -> tuple[int, Problem | None]:
    """Runs a command line. Returns its exit status, and the problem that ended it, if one did."""
    from device_agents.host import cache_use  # not on Windows

    tolerate_absent_readers()
    try:
        stop_on_signals()
        if "ORCHESTRATE_CACHE_LIMIT" in os.environ:
            from orchestrator.storage.cache import limit

            limit()  # a mistake in it shows before the work, and not after
        status = _dispatch(list(words))
        sys.stdout.flush()
        if cache_use.added:
            from orchestrator.storage.cache import trim_if_grown

            trim_if_grown()
        return status, None
    except Problem as problem:
        return exit_status.BAD_INPUT if isinstance(problem, UsageError) else exit_status.FAILED, problem
    except (KeyboardInterrupt, Cancelled):
        print("Interrupted.", file=sys.stderr)
        return exit_status.INTERRUPTED, None
    except BrokenPipeError:  # of an -o that names a pipe
        return exit_status.DONE, None
    except OSError as error:
        return exit_status.FAILED, Problem(
            str(error), "Check the path, its permissions and the free disk space."
        )


def complain(problem: Problem) -> None:
    print(printable(f"error: {problem.message}\n{problem.remedy}".rstrip(), lines=True), file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        unknown = message.partition("unrecognized arguments: ")[2].partition(" ")[0].partition("=")[0]
        hint = nearest(unknown, self._option_string_actions) if unknown else ""
        raise UsageError(message, hint or f"`{self.prog} --help` describes the arguments.")


def _dispatch(words: list[str]) -> int:
    _refuse_undecodable(words)
    named = bool(words) and words[0] in COMMANDS
    if words and not named:
        _refuse_misspelt_command(words[0])
    name = words[0] if named else "run"
    parser = _Parser(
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
    intermixed = name in ("run", "ab", "bisect", "merge") and "--" not in rest
    args = parser.parse_intermixed_args(rest) if intermixed else parser.parse_args(rest)
    args.command_line = ("orchestrate", *words)
    return int(command.run(args))


def _refuse_undecodable(words: Sequence[str]) -> None:
    for word in words:
        try:
            word.encode()
        except UnicodeEncodeError:
            place = words.index(word)
            flag = words[place - 1] if place and words[place - 1].startswith("--") else ""
            shown = os.fsencode(word[:60]).decode(errors="backslashreplace")
            raise UsageError(
                f"The argument {f'{flag} {shown}'.strip()} is not UTF-8 text",
                "Convert the text with iconv, or rename the file.",
            ) from None


def _refuse_misspelt_command(word: str) -> None:
    if word.isalpha() and not os.path.exists(word):
        hint = nearest(word, COMMANDS) or "`orchestrate --help` lists the commands."
        raise UsageError(f"{word!r} is neither a command nor a file", hint)


def _command_list() -> str:
    rows = (f"  {name:<9} {summary}" for name, summary in COMMANDS.items())
    return "\n".join(["commands (`orchestrate COMMAND --help` describes one):", *rows])
