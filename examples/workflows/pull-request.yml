# Times each case of suite.yaml, which the nightly runs too, against the base branch's, and keeps one
# comment up to date. A case that has not changed only has its budgets checked.
# Replace OWNER with the owner of your copy of ptebench.
name: Benchmark

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: benchmark-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  compare:
    # A fork's code must not run on the lab's own machines.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v7
        with:
          lfs: true

      - id: bench
        uses: OWNER/ptebench@main
        with:
          models: suite.yaml
          devices: pixel8 # in place of the suite's own, which the nightly covers
          extras: export # for a suite that exports models
          base-ref: ${{ github.base_ref }}

      - name: Comment
        if: ${{ !cancelled() && steps.bench.outputs.summary != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
          SUMMARY: ${{ steps.bench.outputs.summary }}
        run: |
          body="$RUNNER_TEMP/comment.md"
          { echo '<!-- ptebench -->'; cat "$SUMMARY"; } >"$body"
          ours='.[] | select(.user.type == "Bot" and (.body | startswith("<!-- ptebench -->"))) | .id'
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --method PATCH "$ISSUES/comments/$id" --field "body=@$body" --silent
          else
            gh api --method POST "$ISSUES/$NUMBER/comments" --field "body=@$body" --silent
          fi
