"""Files as people type and save them."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from device_agents.errors import UsageError
from orchestrator.config.suite import load_suite

CLEAN = """\
models:
  - path: a.pte
    name: café
threads: [2]
defaults:
  time_budget: 3 s
  passes: [timing, memory]
budgets:
  latency: 12 ms
"""
SAME = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "an end-of-file mark": CLEAN + "\x1a",
    "tabs": CLEAN.replace("  ", "\t"),
    "tabs, then spaces": CLEAN.replace("\n  ", "\n\t"),
    "a tab after the colon": CLEAN.replace(": ", ":\t"),
    "letter case": CLEAN.replace("models", "Models").replace("timing", "TIMING").replace(" ms", " MS"),
    "other separators": CLEAN.replace("time_budget", "timeBudget"),
    "one value for a list": CLEAN.replace("[2]", "2"),
    "a list without brackets": CLEAN.replace("[timing, memory]", "memory, timing"),
    "quoted numbers": CLEAN.replace("[2]", '["2"]'),
    "curly quotes": CLEAN.replace("café", "\u201ccafé\u201d"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "a Markdown fence": f"```yaml\n{CLEAN}```\n",
    "document markers": f"---\n{CLEAN}---\n",
    "home": CLEAN.replace("a.pte", "~/a.pte"),
    "variables": CLEAN.replace("[2]", "[${COUNT}]").replace("12 ms", "${UNSET_LIMIT:-12} ms"),
    "anchors": "x-common: &common {name: café, path: b.pte}\n" + CLEAN.replace("name: café", "<<: *common"),
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_result_as_a_clean_file(form, suite_workloads, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("COUNT", "2")
    [clean] = suite_workloads(CLEAN)
    assert (clean.name, clean.settings.threads, clean.rules[0].limits) == ("café", 2, {"latency_ms": 12})
    assert suite_workloads(SAME[form]) == [clean]


@pytest.mark.parametrize("text", ["0123456", "1e10", "1.10", "no", "2026-01-01", "12:30"])
def test_text_that_yaml_would_convert_stays_text(text, suite_workloads):
    [workload] = suite_workloads(f"models: {{path: a.pte, name: {text}}}\nexecutorch: {text}")
    assert workload.name == workload.settings.executorch == text


ALIAS_BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
REFUSED = [
    ("models: a.pte\nthreds: 2", r"suite.yaml:2: threds: unknown key. Did you mean `threads`"),
    ("models:\n- path: a.pte\n  budgets: {latncy: 1 ms}", r":3: models\[0\].budgets.latncy: .* `latency`"),
    ("models: a.pte\ndtype: fp16", "Did you mean `precisions`"),
    ("models: a.pte\nthreads: 1\nthreads: 2", ":3: threads: repeats the key on line 2"),
    ("models: a.pte\nthreads: 1\nThreads: 2", ":3: Threads: repeats the key on line 2"),
    ("models: a.pte\nseed: 1\ndefaults: {seed: 2}", ":3: defaults.seed: repeats the key on line 2"),
    ("models: a.pte\nbackends: [xnnpak]", r":2: backends\[0\]: .* `xnnpack`"),
    ("models: a.pte\nthreads: []", ":2: threads: is empty"),
    ("models: a.pte\nthreads: 0", ":2: threads: must be at least 1"),
    ("models: a.pte\nlaunches: [1, 2]", "expected one value, found a list"),
    ("models: a.pte\nbudgets: {latency: 12}", ":2: budgets.latency: .* with a unit"),
    ("models: a.pte\nbudgets: {model: a}", "has no effect"),
    ("models: a.pte\nexclude: [{}]", "has no effect"),
    ("models: a.pte\nupload: bucket/runs", ":2: upload: .* not an S3 location"),
    ("models: ${UNSET_MODEL}", "UNSET_MODEL is not set"),
    ("models: aa.pte", r":1: models: .*aa.pte does not exist. Did you mean 'a.pte'"),
    ("models: {path: a.pte, export: 'nets.py:f'}", "has path and export"),
    ("models: {path: a.pte, backends: portable}", "only to a model that the suite exports"),
    ("models: {path: a.pte, sha256: " + "0" * 64 + "}", "has another SHA-256"),
    ("models: nets.py", "names no function"),
    ("models: *.pte", "quote|Quote"),
    ("models:\n    - path: a.pte\n      budgets:\n\tlatency: 1 ms\n\t\t\t\tthreads: 2", ":4: .* tab"),
    ("models: a.pte\ndefaults:\n    budgets:\n\tseed: 1", ":4: .* tab"),
    ("models: a.pte\n---\nmodels: b.pte", ":3: starts a second YAML document"),
    ("models: !!python/name:os.system", "tag .* is not supported"),
    ("models: &loop [*loop]", "no anchor &loop"),
    ("models: a.pte\n# café".encode("cp1252"), ":2: is not UTF-8"),
    ("models: a.pte".encode("utf-16-le"), ":1: .* save it as UTF-8"),
    ("", "lists no models"),
    ("devices: {pi: {url: local}}", "--devices"),
    (ALIAS_BOMB, "limit of 100,000 values"),
    ("models: " + "[" * 100, "limit of 32 levels"),
    ("# " + "x" * 1_000_000, "limit of 1,000,000 bytes"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_mistake_is_named(content, message, suite_workloads):
    with pytest.raises(UsageError, match=message):
        suite_workloads(content)


@settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
@given(
    st.integers(0, len(CLEAN)), st.integers(0, 12), st.text("[]{}:,-&*!|>?%@`'\"#\t\n ~$<\\a1\0", max_size=6)
)
def test_a_slip_of_the_hand_never_crashes(suite_file, start, length, typed):
    path = suite_file((CLEAN[:start] + typed + CLEAN[start + length :]).encode())
    try:
        assert load_suite(path).models
    except UsageError as error:
        assert "suite.yaml" in error.message
