import gzip
import json
import shutil

import pytest

from tests.support.profile_helpers import slices

QUICK = ("--passes", "trace", "--iterations", 2, "--warmup", 0, "--out", "run")


def test_each_trace_goes_where_the_template_says(orchestrate, zoo, tmp_path):
    odd = shutil.copy(zoo("mlp"), tmp_path / "..a b{c}.pte")
    template = "traces/{run_id}/{model}/{device}-{method}-{phase}-{ospid}-{{x}}.json.gz"
    document = json.loads(orchestrate(zoo("mlp"), odd, *QUICK, "--json", "--trace-url", template).stdout)
    assert len(list(tmp_path.glob("traces/**/*.gz"))) == 2
    for name, result in zip(("mlp", "_a_b_c_"), document["results"], strict=True):
        files = {key: tmp_path / "run" / path for key, path in result["artifacts"].items()}
        pid = json.loads(files["etdump"].with_name("result.json").read_bytes())["pid"]
        copy = tmp_path / f"traces/{document['run_id']}/{name}/local-forward-trace-{pid}-{{x}}.json.gz"
        assert slices(copy) == slices(files["trace"]) != []


def test_a_trace_goes_to_s3(orchestrate, zoo, s3):
    url = f"s3://{s3.bucket}/trace-url/{{model}}.json.gz"
    orchestrate(zoo("mlp"), *QUICK, "--trace-url", url, env=s3.env)
    stored = s3.client().get_object(Bucket=s3.bucket, Key="trace-url/mlp.json.gz")["Body"].read()
    assert json.loads(gzip.decompress(stored))["otherData"]["model"] == "mlp"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{device}-{phase}-{run_id}.json", "Add {model}"),
        ("{model}/../one.json", "both to"),
        ("{modle}.json", "Did you mean 'model'?"),
        ("{model.__class__}.json", "unknown placeholder"),
        ("{}.json", "unknown placeholder"),
        ("{model.json", "unmatched brace"),
        ("{model}/", "names no file"),
        ("s3://bucket", "names no file"),
        ("gs://bucket/{model}.json", "a path or an s3:// URL"),
        ("file/{model}.json", "cannot write inside"),
    ],
)
def test_a_bad_template_is_refused_before_the_run(orchestrate, zoo, tmp_path, template, cause):
    (tmp_path / "file").touch()
    done = orchestrate(zoo("mlp"), zoo("mlp_portable"), *QUICK, "--trace-url", template, status=2)
    assert cause in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_run_without_traces_is_refused(orchestrate, zoo):
    done = orchestrate(zoo("mlp"), "--passes", "timing", "--trace-url", "t.json", status=2)
    assert "Add trace to --passes" in done.stderr
