"""Talks to the Actions runner: annotations, outputs and the step summary."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


def annotate(level: str, title: str, message: str) -> None:
    escaped_title = _escape(title).replace(":", "%3A").replace(",", "%2C")
    print(f"::{level} title={escaped_title}::{_escape(message)}", flush=True)


def set_outputs(outputs: Mapping[str, str]) -> None:
    delimiter = os.urandom(16).hex()
    _append(
        "GITHUB_OUTPUT",
        "".join(f"{key}<<{delimiter}\n{text}\n{delimiter}\n" for key, text in outputs.items()),
    )


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown + "\n")


@contextmanager
def commands_ignored() -> Iterator[None]:
    """A model's name in the log must not be able to issue a workflow command."""
    token = os.urandom(16).hex()
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def _escape(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8", errors="backslashreplace") as stream:
        stream.write(text)
