# Runs suite.yaml on every device of devices.yaml, one job each, and keeps the merged run in S3.
# pull-request.yml compares the same suite with the base branch's.
# Replace OWNER with the owner of your copy of ptebench, and set the two repository variables.
name: Nightly benchmarks

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      - uses: actions/checkout@v7
        with:
          lfs: true
      - run: pipx install git+https://github.com/OWNER/ptebench
      - id: matrix
        run: |
          matrix=$(orchestrate matrix suite.yaml)
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"

  measure:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.host }}
    steps:
      - uses: actions/checkout@v7
        with:
          lfs: true
      # For Device Farm, and for models kept in S3. The role's maximum session must allow this length.
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.PTEBENCH_ROLE }}
          role-duration-seconds: 21600
          aws-region: us-west-2
      - uses: OWNER/ptebench@main
        with:
          models: suite.yaml
          devices: ${{ matrix.devices }}
          shard: ${{ matrix.shard }}
          extras: export # for a suite that exports models

  merge:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: ptebench-shard-*
          path: shards
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.PTEBENCH_ROLE }}
          aws-region: us-west-2
      - uses: OWNER/ptebench@main
        with:
          merge: shards
          upload: ${{ vars.PTEBENCH_HISTORY }}
