"""What the tests of language models share."""

import json

from tests.support.command import ROOT

GENERATE = ("--passes=generate", "--launches=2", "--iterations=2", "--threads=1")
ONCE = (*GENERATE, "--launches=1", "--json")
CASES = ROOT.parent / "shared/cases"


def eager(model):
    return json.loads(model.with_name("eager.json").read_text())


def eager_prompt(model):
    known = eager(model)
    return (
        f"--prompt-ids={','.join(map(str, known['prompt_ids']))}",
        f"--generate-tokens={len(known['token_ids'])}",
    )


def results(done):
    return json.loads(done.stdout)["results"]
