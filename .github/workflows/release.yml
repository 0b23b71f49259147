name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y g++-aarch64-linux-gnu
      - run: python -m pip install build . && python -m build
      - name: Build the runner bundles, each with the licences of what it carries
        run: ci/release-bundles dist
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
