"""Stands in for `xcodegen`. The project that it writes is the merged spec, for the stand-in xcodebuild."""

import json
import os
import re
import sys
from pathlib import Path

import yaml
from phone import parse


def merge(base, other):
    if isinstance(base, dict) and isinstance(other, dict):
        return {**base, **{key: merge(base.get(key), value) for key, value in other.items()}}
    return base + other if isinstance(base, list) and isinstance(other, list) else other


def load(path):
    spec = yaml.safe_load(re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1]], path.read_text()))
    for included in spec.pop("include", []):
        spec = merge(load(path.parent / included), spec)
    return spec


if __name__ == "__main__":
    path = Path(parse(sys.argv[1:], {"generate": ("--spec=", 0)})[1]["--spec"])
    spec = load(path)
    for target in spec["targets"].values():
        for source in target["sources"]:
            if not (path.parent / source["path"]).is_dir():
                sys.exit(f"Spec validation error: missing source directory {source['path']}")
    (path.parent / f"{spec['name']}.xcodeproj").write_text(json.dumps(spec))
