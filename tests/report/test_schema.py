import copy
import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import orchestrator
from tests.support.command import ANY_VERDICT, QUICK

SCHEMA = json.loads((Path(orchestrator.__file__).parent / "schemas/result.schema.json").read_text())


def check(document):
    """Validates, and also fails on a key of a result that the schema has not heard of."""
    Draft202012Validator(SCHEMA).validate(document)
    assert set(document) <= set(SCHEMA["properties"])
    for result in document["results"]:
        assert set(result) <= set(SCHEMA["$defs"]["result"]["properties"])


def test_the_published_schema_is_one(orchestrate):
    Draft202012Validator.check_schema(json.loads(orchestrate("schema", "result").stdout))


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
