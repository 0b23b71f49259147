import pytest

from device_agents.errors import UsageError
from orchestrator.catalogue import quantities as units
from orchestrator.catalogue.settings import Settings
from orchestrator.config.setting_values import SETTINGS, parse_setting


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (units.parse_milliseconds, "12 ms", 12),
        (units.parse_milliseconds, "1.5S", 1500),
        (units.parse_milliseconds, "250 \N{MICRO SIGN}s", 0.25),
        (units.parse_duration, "90", 90),
        (units.parse_duration, "2 min", 120),
        (units.parse_size, "200 MB", 200_000_000),
        (units.parse_size, "1.5gib", 3 * 2**29),
        (units.parse_percentage, "0.5%", 0.005),
        (units.parse_percentage, "2", 0.02),
        (units.parse_integer, "010", 10),
        (units.parse_integer, "1e3", 1000),
    ],
)
def test_quantities(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (units.parse_milliseconds, "12", "with a unit"),
        (units.parse_milliseconds, "12 MB", "not a duration"),
        (units.parse_milliseconds, "1,500 ms", "comma is ambiguous"),
        (units.parse_duration, "-1", "negative"),
        (units.parse_duration, "nan", "not a duration"),
        (units.parse_size, "1e999 MB", "too large"),
        (units.parse_size, "200", "with a unit"),
        (units.parse_percentage, "0.05", "0.05% or 5%"),
        (units.parse_integer, "1.000", "whole number"),
    ],
)
def test_ambiguous_or_bad_quantities(parse, text, cause):
    with pytest.raises(UsageError, match=cause):
        parse(text)


def test_every_setting_can_be_given():
    assert set(SETTINGS) == set(vars(Settings()))


def test_a_flag_is_read_like_its_key_but_without_variables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert parse_setting("passes", "Trace, timing,trace") == ("timing", "trace")
    assert parse_setting("inputs", "${HOME}.npy") == str(tmp_path / "${HOME}.npy")
    with pytest.raises(UsageError, match=r"^must be at least 1, not 0"):
        parse_setting("threads", "0")
