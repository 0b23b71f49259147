"""`ab SUITE --base FOLDER`: which cases are compared, which only checked, and which have one side."""

import json
import shutil

import pytest

from device_agents.errors import UsageError
from orchestrator.plan.base_suite import plan_against
from orchestrator.plan.request import Request
from tests.support.command import QUICK

EVERY = "models: '*.pte'\n"
NETS = """
import pathlib, sys, torch
sys.path.append(str(pathlib.Path(__file__).parents[1]))
from sizes import STEPS

def net():
    return torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(STEPS))), (torch.ones(1, 8),)
"""


@pytest.fixture
def checkouts(tmp_path, zoo):
    """Writes both sides. Their models are given as `name=fast` or `name=slow`."""

    def write(base, new, base_suite=EVERY, new_suite=EVERY):
        for side, models, suite in (("base", base, base_suite), ("new", new, new_suite)):
            folder = tmp_path / side / "bench"
            folder.mkdir(parents=True)
            (folder / "suite.yaml").write_text(suite)
            for name, kind in (model.split("=") for model in models.split()):
                shutil.copy(zoo({"fast": "doubling", "slow": "slow_doubling"}[kind]), folder / f"{name}.pte")
        return tmp_path / "new/bench/suite.yaml"

    return write


@pytest.fixture
def planned(checkouts, tmp_path):
    return lambda *sides: plan_against(Request([str(checkouts(*sides))], {}), tmp_path / "base", {}, [])


def labels(plan):
    return [[case.label for case in unit] for unit in plan.units]


def test_changed_cases_are_compared_and_the_rest_only_have_their_budgets_checked(planned):
    budgets = "budgets: {model: [a, b], peak_heap: 1 GB}\nlaunches: 3"
    plan = planned("a=fast b=fast c=fast", "a=slow b=fast c=fast", EVERY + "launches: 9", EVERY + budgets)
    assert labels(plan) == [["a (side=base)", "a (side=new)"], ["b"]]
    assert [(bool(case.budgets), case.settings.launches) for case in plan.cases] == [(0, 3), (1, 3), (1, 3)]
    assert plan.cases[2].settings.passes == ("memory",)
    assert plan.base_suite["unchanged"] == ["b on local", "c on local"]


def test_a_changed_setting_is_the_change_under_test(planned):
    plan = planned("a=fast", "a=fast", EVERY + "threads: [1, 2]", EVERY + "threads: [1, 4]\npasses: memory")
    assert labels(plan) == [["a (threads=2, side=base)", "a (threads=4, side=new)"]]
    assert plan.cases[0].settings.passes == ("timing", "memory")


@pytest.mark.parametrize(
    ("base", "new", "units", "key", "named"),
    [
        ("a=fast b=fast", "a=fast c=slow", [["b (side=base)", "c (side=new)"]], "renamed", ["b -> c"]),
        ("a=fast b=slow", "c=slow d=fast", [], "renamed", ["b -> c", "a -> d"]),
        ("a=fast", "a=fast b=slow", [["b"]], "added", ["b on local"]),
        ("a=fast b=slow", "a=fast", [], "removed", ["b on local"]),
    ],
)
def test_a_case_that_one_side_lacks_is_followed_or_named(planned, base, new, units, key, named):
    plan = planned(base, new)
    assert (labels(plan), plan.base_suite[key]) == (units, named)


def test_the_base_is_exported_from_its_own_code(checkouts, tmp_path, monkeypatch):
    """Only a file outside the suite's folder differs, which the cache must not take for the same."""
    suite = checkouts("", "", *["models: nets.py:net\nbackends: portable"] * 2)
    for side, steps in (("base", 1), ("new", 2)):
        (tmp_path / side / "sizes.py").write_text(f"STEPS = {steps}\n")
        (tmp_path / side / "bench/nets.py").write_text(NETS)
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(tmp_path / "cache"))
    request = Request([str(suite)], {})
    [(base, new)] = plan_against(request, tmp_path / "base", {}, []).units
    assert base.files["model"].size < new.files["model"].size

    # What an editable install would have led it to read.
    monkeypatch.setattr("orchestrator.plan.base_suite.sources_of", lambda *_: [tmp_path / "new/sizes.py"])
    with pytest.raises(UsageError, match=r"read .*new/sizes.py, and not its own"):
        plan_against(request, tmp_path / "base", {}, [])


def test_renames_that_cannot_be_followed_are_refused(planned):
    with pytest.raises(UsageError, match=r"has a on local; b on local, and only the new suite has c on"):
        planned("a=fast b=fast k=fast", "c=slow d=slow k=fast")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((), "--base FOLDER"),
        (("--base", "new"), "this very suite"),
        (("--base", "absent"), "has no suite.yaml"),
    ],
)
def test_bad_usage(orchestrate, checkouts, words, cause):
    assert cause in orchestrate("ab", checkouts("a=fast", "a=fast"), *words, status=2).stderr


@pytest.mark.parametrize(
    ("new", "flags", "status", "kind"),
    [
        ("a=fast", (), 0, "pass"),
        ("a=fast", ("--budget=peak_memory=1kB",), 3, "regression"),
        ("a=fast b=fast", (), 0, "undecided"),
    ],
)
def test_the_answer(orchestrate, checkouts, new, flags, status, kind):
    words = ("ab", checkouts("a=fast", new), "--base=base", *QUICK, *flags, "--out=run")
    assert json.loads(orchestrate(*words, "--json", status=status).stdout)["answer"]["kind"] == kind
    for again in (("--resume=run",), ("merge", "run", "--out=merged")):
        assert json.loads(orchestrate(*again, "--json", status=status).stdout)["answer"]["kind"] == kind
