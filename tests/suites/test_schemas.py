import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from orchestrator.config.inventory import load_inventory
from orchestrator.config.schemas import inventory_schema, suite_schema
from orchestrator.config.suite import load_suite

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["suite", "inventory", "result"])
def test_the_committed_schema_is_current(name, orchestrate):
    printed = orchestrate("schema", name).stdout
    jsonschema.Draft202012Validator.check_schema(json.loads(printed))
    path = f"orchestrator/schemas/{name}.schema.json"
    assert json.loads((ROOT / path).read_text()) == json.loads(printed), (
        f"Run: orchestrate schema {name} > {path}"
    )


def test_the_examples_pass_both_schema_and_reader():
    suite, inventory = ROOT / "examples/suite.yaml", ROOT / "examples/devices.yaml"
    jsonschema.validate(yaml.safe_load(suite.read_text()), suite_schema())
    jsonschema.validate(yaml.safe_load(inventory.read_text()), inventory_schema())
    assert [model.source.name for model in load_suite(suite).models] == ["resnet50", "minilm"]
    assert list(load_inventory(inventory)) == ["pi5", "pixel8"]


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("{models: a.pte, threads: 2, timeout: 2 min, executorch: 1.10, seed: '${SEED}'}", True),
        ("{models: [{path: a.pte, budgets: [{device: pi, peak_memory: 2 GiB}]}], x-shared: 1}", True),
        ("{models: a.pte, threds: 2}", False),
        ("{models: a.pte, threads: [0]}", False),
        ("{models: a.pte, budgets: {latency: 12}}", False),
        ("{models: [{name: a}]}", False),
        ("{models: [{path: a.pte, url: 'https://models.invalid/a.pte'}]}", False),
        ("{threads: 1}", False),
    ],
)
def test_what_the_suite_schema_accepts(text, valid):
    assert jsonschema.Draft202012Validator(suite_schema()).is_valid(yaml.safe_load(text)) == valid
