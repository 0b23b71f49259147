"""`orchestrate compare` on runs of synthetic launches."""

import json

import pytest

from tests.support.synthetic_launches import analysed, case, codes, steady


@pytest.fixture
def compare(orchestrate, tmp_path):
    def run(base, new, *flags, status=0, new_device=None):
        analysed(tmp_path / "base", *base)
        analysed(tmp_path / "new", *new, device=new_device)
        return json.loads(orchestrate("compare", "base", "new", "--json", *flags, status=status).stdout)[
            "comparisons"
        ]

    return run


@pytest.mark.parametrize(
    ("milliseconds", "flags", "verdict"),
    [
        (1.15, (), "inconclusive"),
        (1.3, (), "slower"),
        (0.7, (), "faster"),
        (1.1, ("--drift", "3%"), "slower"),
        (1.0, ("--drift", "0"), "same"),
        (1.3, ("--threshold", "60%"), "same"),
    ],
)
def test_verdicts_allow_for_drift(compare, milliseconds, flags, verdict):
    status = 3 if verdict == "slower" else 0
    latency = compare(
        [(case(), steady(1))], [(case(build="b"), steady(milliseconds))], *flags, status=status
    )[0]
    assert (latency["verdict"], latency["design"]) == (verdict, "unpaired")
    assert latency["ratio"] == pytest.approx(milliseconds)
    assert codes(latency) == ["unpaired"]


def test_an_unchanged_model_never_regresses_however_far_the_device_drifts(compare):
    latency = compare([(case(), steady(1))], [(case(), steady(1.6))])[0]
    assert latency["verdict"] == "inconclusive"
    assert "the device that changed" in latency["reason"]


def test_memory_gets_no_allowance_for_heat(compare):
    new = steady(1, peak_rss_bytes=11_400_000)
    comparisons = compare([(case(), steady(1))], [(case(build="b"), new)], status=3)
    assert [one["metric"] for one in comparisons if one["verdict"] == "slower"] == ["peak_memory"]


def test_what_only_one_run_has_is_missing(compare):
    base = [(case("gone"), steady(1)), (case(), steady(1)), (case(device="pi"), steady(1))]
    new = [
        (case("added"), steady(1)),
        (case(), steady(1, peak_rss_bytes=None)),
        (case(device="tv"), steady(9)),
    ]
    comparisons = compare(base, new, status=1)
    missing = {
        (one["model"], one["device"], one["metric"]) for one in comparisons if one["verdict"] == "missing"
    }
    assert missing == {
        ("gone", "phone", "latency"),
        ("added", "phone", "latency"),
        ("net", "phone", "peak_memory"),
        ("net", "pi", "latency"),
        ("net", "tv", "latency"),
    }


def test_variants_are_matched_with_their_namesakes(compare):
    def variants(**speeds):
        return [(case(variant={"dtype": name}), steady(speed)) for name, speed in speeds.items()]

    comparisons = compare(variants(a=1, b=5), variants(c=9, a=1), status=1)
    latencies = [one for one in comparisons if one["metric"] == "latency"]
    assert [one["ratio"] for one in latencies] == [None, 1, None]


def test_unlike_devices_and_settings_are_named(compare):
    new = [(case(device="other", load_mode="mmap"), steady(1, threads=4))]
    warnings = compare([(case(), steady(1))], new, new_device={"soc": "Other"})[0]["warnings"]
    messages = {warning["code"]: warning["message"] for warning in warnings}
    assert "soc (Synthetic and Other)" in messages["unlike_devices"]
    assert "threads (1 and 4), load_mode (read and mmap)" in messages["unlike_settings"]


def test_the_terminal_and_markdown_say_that_the_runs_are_unpaired(compare, orchestrate):
    compare([(case(), steady(1))], [(case(), steady(1))])
    for flags in ((), ("--markdown",)):
        assert "unpaired" in orchestrate("compare", "base", "new", *flags).stdout


def test_a_run_is_compared_with_one_in_s3(orchestrate, tmp_path, s3):
    analysed(tmp_path / "20260101T000000Z-0000000a", (case(), steady(1)))
    analysed(tmp_path / "new", (case(build="b"), steady(2)))
    prefix = f"s3://{s3.bucket}/{tmp_path.name}"
    orchestrate("upload", "20260101T000000Z-0000000a", prefix, env=s3.env)
    done = orchestrate("compare", f"{prefix}/20260101T000000Z-0000000a", "new", env=s3.env, status=3)
    assert "slower" in done.stdout


def test_bad_runs_are_refused(orchestrate, tmp_path):
    analysed(tmp_path / "base", (case(), steady(1)))
    assert "not a run folder" in orchestrate("compare", "base", "nowhere", status=2).stderr
    (tmp_path / "base/result.json").write_text('{"results": [{"model": 3}]}')
    assert "orchestrate report" in orchestrate("compare", "base", "base", status=2).stderr
