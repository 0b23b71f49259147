name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    # The lab is assembled from Debian's packages.
    container: python:3.11-bookworm
    timeout-minutes: 45
    env:
      # PyTorch's CPU build spares several gigabytes of CUDA libraries.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # Entries are named by their content, so an older cache is still right. Only main saves a new one.
      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: .cache
          key: tests-${{ hashFiles('device_agents/runner/**', 'orchestrator/export/**', 'tests/support/**', 'ci/setup') }}
          restore-keys: tests-
      - run: ci/test
      - uses: actions/cache/save@v5
        if: github.ref == 'refs/heads/main' && steps.cache.outputs.cache-hit != 'true'
        with:
          path: .cache
          key: ${{ steps.cache.outputs.cache-primary-key }}

  action:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
      - uses: ./
        with:
          models: orchestrator/demo/demo.pte

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Build the runner and run the demo
        run: ci/demo
      - name: Build the iOS app
        run: |
          brew install xcodegen
          .venv/bin/orchestrate runner build --target ios --simulator --out "$RUNNER_TEMP/ios"
