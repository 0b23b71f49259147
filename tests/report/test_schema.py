import copy
import json
import zipfile
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, ValidationError

import orchestrator
from tests.support.command import ANY_VERDICT, QUICK
from tests.support.generated import WARNINGS_PAGE, warnings_page

SCHEMA = json.loads((Path(orchestrator.__file__).parent / "schemas/result.schema.json").read_text())


def closed(schema):
    """The same, but refusing a key that it has not heard of, at any depth."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return (
        {**inner, "additionalProperties": False}
        if schema.get("type") == "object" and "required" in schema
        else inner
    )


def check(document):
    Draft202012Validator(closed(SCHEMA)).validate(document)


def test_the_published_schema_is_the_one_that_the_types_give(orchestrate):
    generated = json.loads(orchestrate("schema", "result").stdout)
    Draft202012Validator.check_schema(generated)
    assert generated == SCHEMA, "Run: python -m tests.support.generated"


def test_a_nested_key_that_the_types_lack_is_noticed(measured_run):
    document = copy.deepcopy(measured_run[1])
    document["results"][0]["profile"]["operators"][0]["children"][0]["surprise"] = 1
    with pytest.raises(ValidationError):
        check(document)


def test_the_stored_document_of_format_1_validates():
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored/run-format-1.zip") as archive:
        check(json.loads(archive.read("result.json")))


def test_a_run_of_the_default_passes_validates(measured_run):
    check(measured_run[1])


def test_a_suite_with_a_budget_stacks_and_a_failure_validates(orchestrate, zoo, tmp_path):
    models = [{"path": str(zoo("mlp")), "budgets": {"latency": "1 s"}}, str(zoo("missing_operator"))]
    suite = {"models": models, "passes": ["timing", "stacks"], "launches": 1, "iterations": 3, "threads": 1}
    (tmp_path / "suite.yaml").write_text(json.dumps(suite))
    document = json.loads(orchestrate("--json", status=1).stdout)
    assert document["results"][0]["budgets"]
    assert document["results"][1]["failures"]
    check(document)


def test_a_comparison_validates(orchestrate, zoo):
    document = json.loads(
        orchestrate("ab", zoo("mlp"), zoo("mlp"), *QUICK, "--json", status=ANY_VERDICT).stdout
    )
    assert document["comparisons"]
    check(document)


@pytest.mark.parametrize(
    "wrong",
    [{"status": "fine"}, {"latency_ms": {"median": 1}}, {"load_ms": {"median": "1"}}, {"memory": None}],
)
def test_a_wrong_result_does_not_validate(measured_run, wrong):
    document = copy.deepcopy(measured_run[1])
    document["results"][0].update(wrong)
    assert not Draft202012Validator(SCHEMA).is_valid(document)


def test_the_manuals_table_of_warnings_is_the_catalogues():
    assert WARNINGS_PAGE.read_text() == warnings_page(), "Run: python -m tests.support.generated"
