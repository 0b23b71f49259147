"""Every judging command against every way in which evidence can be missing or in doubt.

The warnings come from the catalogue, so a new one is covered by itself. The launches are synthetic.
"""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from orchestrator.analysis import conditions
from orchestrator.catalogue.warnings import Doubt, Gravity, Warn
from orchestrator.cli.main import attempt
from orchestrator.github import action
from orchestrator.report import markdown, terminal
from orchestrator.report.exports import junit
from orchestrator.report.headline import headline
from tests.support.synthetic_launches import analysed, case, steady

STATUS = {"pass": 0, "undecided": 0, "failed": 1, "regression": 3}
HEADLINES = {
    "pass": "Safe to merge|Passed",
    "undecided": "Not decided|Check the outputs",
    "failed": "Do not merge: something failed|Failed: something",
    "regression": r"(Do not merge|Regression)\.",
}
ANSWER = [{"dtype": "int", "value": 7}]
GIVEN = [{"dtype": "float32", "shape": [1, 4]}]


def launches(milliseconds, **result):
    return steady(milliseconds, 24, **{"outputs": ANSWER, "inputs": GIVEN, **result})


def side(name, **settings):
    return case(build=name, variant={"side": name}, launches=24, **settings)


@pytest.fixture
def afflict(monkeypatch):
    """Gives a warning to each result whose model file has one of these hashes."""

    def give(warning, *builds):
        analyse = conditions.analyse

        def with_warning(draft):
            analyse(draft)
            if draft.folder.case.files["model"].sha256 in builds:
                draft.warn(warning, "It happened", "Mend it.")

        monkeypatch.setattr(conditions, "analyse", with_warning)

    return give


@pytest.fixture
def judge(tmp_path, capsys, monkeypatch):
    """The answer's kind, once the status, the headlines, JUnit and the action are seen to agree on it."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        capsys.readouterr()
        status, problem = attempt(list(arguments))
        assert problem is None, problem
        return status, capsys.readouterr().out

    def through_the_action():
        for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
            monkeypatch.setenv(name, str(tmp_path / name))
        monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
        monkeypatch.setenv("INPUT_MERGE", "new")
        status = action.main()
        return status, dict(re.findall(r"(?m)^([\w-]+)<<.*\n(.*)$", (tmp_path / "GITHUB_OUTPUT").read_text()))

    def agreed(*arguments):
        status, text = command(*arguments, "--json")
        document = json.loads(text)
        kind = document["answer"]["kind"]
        assert status == STATUS[kind] and document["answer"]["reasons"]
        told = [command(*arguments)[1], markdown.render(document)]
        for text in told if headline(document) else ():
            assert [one for one, words in HEADLINES.items() if re.search(words, text)] == [kind], text
        assert headline(document) or kind == "pass"
        suites = ElementTree.fromstring(junit.render(document))
        assert (suites.get("failures") != "0") == (status != 0)
        assert kind != "undecided" or suites.get("skipped") != "0"
        if arguments[0] != "compare":
            acted, outputs = through_the_action()
            assert (acted, outputs["exit-status"], outputs["answer"]) == (status, str(status), kind)
            assert outputs["regressed"] == "true" or kind != "regression"
            assert outputs["regressed"] == "false" or status != 0
        return kind, document

    class Judge:
        def run(self, *measured, paired=False):
            analysed(tmp_path / "new", *measured, paired=paired)
            return agreed("run", "--resume", "new")

        def ab(self, base, new, **settings):
            return self.run((side("base", **settings), base), (side("new", **settings), new), paired=True)

        def compare(self, base, new, *flags, device=None):
            analysed(tmp_path / "base", *base)
            analysed(tmp_path / "new", *new, device=device)
            return agreed("compare", "base", "new", "--drift", "0", *flags)

    return Judge()


every_warning = pytest.mark.parametrize("warning", Warn, ids=lambda warning: warning.code)
DOUBTS = [warning for warning in Warn if warning.value.doubt]
each_doubt = pytest.mark.parametrize("warning", DOUBTS, ids=lambda warning: warning.code)


def unless_in_doubt(warning, sound, in_doubt, held_back):
    """The answer for a warning that one result has. `sound` is that without it."""
    entry = warning.value
    if entry.doubt is Doubt.TIMES:
        return held_back if entry.handicap else in_doubt
    return "undecided" if entry.doubt is Doubt.OUTPUTS and sound == "pass" else sound


@every_warning
def test_a_met_budget_stands_unless_its_figure_is_in_doubt(judge, afflict, warning):
    afflict(warning, "a")
    kind, _ = judge.run((replace(case(), budgets={"latency_ms.median": 2}), launches(1)))
    assert kind == unless_in_doubt(warning, "pass", "failed", held_back="pass")


@each_doubt
def test_a_budget_that_is_broken_under_a_handicap_is_not_judged(judge, afflict, warning):
    afflict(warning, "a")
    budgets = {"latency_ms.median": 2, "memory.peak_rss_bytes": 1}
    kind, document = judge.run((replace(case(), budgets=budgets), launches(3)))
    assert kind == unless_in_doubt(warning, "regression", "failed", held_back="failed")
    latency, memory = document["results"][0]["budgets"]
    assert latency["broken"] is (None if warning.value.doubt is Doubt.TIMES else True)
    assert memory["broken"] is (None if warning.value.doubt is Doubt.MEMORY else True)


@each_doubt
@pytest.mark.parametrize(("milliseconds", "sound"), [(1, "pass"), (2, "regression")])
def test_turns_cancel_what_both_sides_share(judge, afflict, warning, milliseconds, sound):
    afflict(warning, "base", "new")
    kind, _ = judge.ab(launches(1), launches(milliseconds))
    assert kind == unless_in_doubt(warning, sound, "failed", held_back=sound)


@each_doubt
def test_ab_with_a_doubt_that_only_the_new_side_shows(judge, afflict, warning):
    afflict(warning, "new")
    kind, _ = judge.ab(launches(1), launches(2))
    if warning is Warn.NON_FINITE_OUTPUTS:
        assert kind == "failed"
    else:
        cancelled = "regression" if warning.value.of_device else "failed"
        assert kind == unless_in_doubt(warning, "regression", "failed", held_back=cancelled)


@each_doubt
@pytest.mark.parametrize(
    ("afflicted", "milliseconds", "sound", "held_back"),
    [
        ("b", 2, "regression", "failed"),
        ("b", 1, "pass", "undecided"),
        ("a", 1, "pass", "failed"),
        ("ab", 2, "regression", "regression"),
    ],
)
def test_compare_gives_no_verdict_on_one_runs_handicap(
    judge, afflict, warning, afflicted, milliseconds, sound, held_back
):
    afflict(warning, *afflicted)
    kind, document = judge.compare([(case(), launches(1))], [(case(build="b"), launches(milliseconds))])
    latency = document["comparisons"][0]
    assert warning.is_in(latency["warnings"])
    if warning.value.doubt is Doubt.OUTPUTS and afflicted == "a":
        assert kind == "pass"  # the new side's outputs are those that it had before
    elif warning is Warn.NON_FINITE_OUTPUTS and afflicted == "b":
        assert kind == "failed"
    else:
        assert kind == unless_in_doubt(warning, sound, "failed", held_back)
    if warning.value.doubt is Doubt.TIMES and len(afflicted) == 1:
        assert latency["verdict"] in ("missing", "inconclusive")


@each_doubt
def test_best_names_no_winner_that_a_doubt_may_have_made(judge, afflict, warning):
    afflict(warning, "slow")
    rivals = (("fast", 1), ("slow", 2))
    kind, document = judge.run(*((case(name, name, best="latency_ms"), launches(ms)) for name, ms in rivals))
    (best,) = document["best"]
    unfair = warning.value.handicap and warning.value.doubt is Doubt.TIMES
    assert (best["winner"], kind == "failed") == ((None, True) if unfair else ("fast-fast-phone", False))


@every_warning
def test_no_summary_cuts_a_grave_warning_for_a_slight_one(tmp_path, afflict, warning):
    document = analysed(tmp_path / "run", (case(), launches(1)))
    slight = [Warn.OUTLIERS, Warn.DRIFT, Warn.UNSETTLED_WARMUP, Warn.GENERATED_INPUTS]
    alerts = [one.alert(f"Slight {'noise ' * 40}", "Wait.") for one in slight if one is not warning]
    document["results"][0]["warnings"] = [*alerts, warning.alert("This one", "Mend it.")]
    if warning.value.gravity < Gravity.REMARK:
        assert "Warning: This one" in terminal.render(document, tmp_path)
    assert "This one" in markdown.render(document)


CRASHED = []  # a case with no launch has no figure


@pytest.mark.parametrize(
    ("base", "new", "flags", "device", "reason"),
    [
        ([(case(), CRASHED)], [(case(), launches(5))], (), None, "the base side has no figure"),
        ([(case("old"), launches(1))], [(case("new"), launches(1))], (), None, "base run does not have it"),
        ([(case(), launches(1))], [(case(), launches(1))], (), {"soc": "Other"}, "soc (Synthetic and Other)"),
        ([(case(), launches(1))], [(case(), launches(1, threads=4))], (), None, "default_threads (1 and 4)"),
        (
            [(case(), launches(1))],
            [(case(), launches(1))],
            ("--threshold", "energy=1%"),
            None,
            "Energy was not",
        ),
        (
            [(case(), launches(1)[:1])],
            [(case(build="b"), launches(9)[:1])],
            (),
            None,
            "at least two launches",
        ),
    ],
)
def test_compare_fails_where_it_could_not_check(judge, base, new, flags, device, reason):
    kind, document = judge.compare(base, new, *flags, device=device)
    assert kind == "failed"
    assert reason in " ".join(document["answer"]["reasons"])


def test_noise_alone_is_undecided(judge):
    noisy = [one for ms in (0.7, 1.4) * 3 for one in launches(ms)[:1]]
    assert judge.compare([(case(), noisy)], [(case(build="b"), noisy)])[0] == "undecided"


@pytest.mark.parametrize(("loads", "kind"), [((55, 85), "pass"), ((75, 200), "undecided")])
def test_an_unclear_guard_holds_a_merge_up_only_if_it_may_be_worse(judge, loads, kind):
    new = [launches(1, load_ns=ms * 10**6)[0] for ms in (*loads, 100) * 8]
    found, document = judge.ab(launches(1, load_ns=10**8), new)
    [load] = [one for one in document["comparisons"] if one["metric"] == "load"]
    assert (load["verdict"], found) == ("inconclusive", kind)


def test_a_result_that_only_the_base_has_is_told_and_fails_nothing(judge):
    kind, document = judge.compare(
        [(case(), launches(1)), (case("gone"), launches(1))], [(case(), launches(1))]
    )
    assert kind == "pass"
    assert "gone on phone: only the base has it" in " ".join(document["answer"]["reasons"])


@pytest.mark.parametrize(
    ("new", "tolerance", "kind"),
    [
        ({}, {}, "pass"),
        ({}, {"atol": 0.1}, "pass"),
        ({"outputs": [{"dtype": "int", "value": 8}]}, {}, "undecided"),
        ({"outputs": [{"dtype": "int", "value": 8}]}, {"atol": 0.1}, "failed"),
        ({"inputs_hash": "other"}, {}, "undecided"),
        ({"inputs_hash": "other"}, {"min_sqnr": 30}, "failed"),
        ({"outputs": [{"dtype": "float", "value": None, "nan": 1}]}, {}, "failed"),
    ],
)
def test_safe_to_merge_needs_outputs_that_were_compared_and_agree(judge, new, tolerance, kind):
    assert judge.ab(launches(1), launches(1, **new), **tolerance)[0] == kind


def test_a_tolerance_with_no_reference_never_passes(judge):
    assert judge.run((case(atol=0.1), launches(1)))[0] == "failed"


def test_only_like_work_is_ranked(judge):
    wide = [{"dtype": "float32", "shape": [1, 400]}]
    measured = [
        (case("a", best="latency_ms"), launches(5, inputs=wide)),
        (case("b", best="latency_ms"), launches(4, inputs=wide)),
        (case("c", best="latency_ms"), launches(1)),
        (replace(case("d", best="latency_ms"), method="decode"), launches(0.1, inputs=wide)),
    ]
    _, document = judge.run(*measured)
    winners = [(best["work"], best["winner"]) for best in document["best"]]
    assert winners == [("1x400", "b-a-phone"), ("1x4", None), ("decode on 1x400", None)]


def test_a_branch_gives_each_result_its_newest_sound_base(tmp_path, orchestrate, afflict):
    afflict(Warn.BATTERY_SAVER, "held")
    nights = {
        "1": [(case("one"), launches(1)), (case("two"), launches(9))],
        "2": [(case("one", "held"), launches(5)), (case("two"), launches(1))],
        "3": [(case("one"), CRASHED)],
    }
    for name, measured in nights.items():
        analysed(tmp_path / "nightly" / name, *measured, provenance={"branch": "main"})
    analysed(tmp_path / "new", (case("one", "b"), launches(5)), (case("two", "b"), launches(1)))
    document = json.loads(orchestrate("compare", "nightly@main", "new", "--json", status=3).stdout)
    found = [
        (one["base"]["run_id"], one["ratio"]) for one in document["comparisons"] if one["metric"] == "latency"
    ]
    assert found == [("1", pytest.approx(5)), ("2", pytest.approx(1))]
