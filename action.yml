name: ptebench
description: Benchmark ExecuTorch models on real devices, and fail the job on a regression
branding:
  icon: activity
  color: blue

inputs:
  models:
    description: Models, suites or patterns, one a line. Default is suite.yaml.
  devices:
    description: Device names, tags or URLs, one a line. Default is the suite's, or local.
  inventory:
    description: The inventory file.
  base-ref:
    description: Compare the suite, or the one model, with the same on this branch.
  base-model:
    description: Compare the model with this file.
  shard:
    description: The `shard` of one entry of `orchestrate matrix`.
  merge:
    description: Instead of measuring, merge these run folders, or folders of them, one a line.
  upload:
    description: Upload the run to this s3:// address.
  executorch:
    description: The ExecuTorch version to build the runner against.
  runner:
    description: A prebuilt runner bundle's folder.
  args:
    description: Further flags, split as a shell would but never expanded.
  out:
    description: The run folder. Default is a temporary one.
  extras:
    description: Extras to install, such as `export`.
  python-version:
    description: >-
      The Python version, which is set up only if the host lacks it. `auto` takes any from 3.11 on.
      Leave it empty never to set one up.
    default: auto
  artifact:
    description: Keep the run folder as a workflow artifact.
    default: "true"

outputs:
  exit-status:
    description: 0 done, 1 failed or not checked, 2 bad input, 3 a regression or a broken budget.
    value: ${{ steps.run.outputs.exit-status }}
  answer:
    description: pass, regression, undecided or failed.
    value: ${{ steps.run.outputs.answer }}
  regressed:
    description: "`true` if a verdict is slower or a budget is broken."
    value: ${{ steps.run.outputs.regressed }}
  run:
    description: The run folder.
    value: ${{ steps.run.outputs.run }}
  run-id:
    description: The run's id, which is also its folder under the upload address.
    value: ${{ steps.run.outputs.run-id }}
  result:
    description: The path of result.json.
    value: ${{ steps.run.outputs.result }}
  report:
    description: The path of report.html.
    value: ${{ steps.run.outputs.report }}
  summary:
    description: The path of the Markdown summary.
    value: ${{ steps.run.outputs.summary }}

runs:
  using: composite
  steps:
    - id: host
      shell: bash
      env:
        INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      run: '"$GITHUB_ACTION_PATH/action/find-python.sh"'

    - id: python
      if: steps.host.outputs.set-up != ''
      uses: actions/setup-python@v7
      with:
        python-version: ${{ steps.host.outputs.set-up }}
        update-environment: false

    - id: install
      shell: bash
      env:
        HOST_PYTHON: ${{ steps.host.outputs.path }}
        SET_UP_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_EXTRAS: ${{ inputs.extras }}
        INPUT_EXECUTORCH: ${{ inputs.executorch }}
      run: '"$GITHUB_ACTION_PATH/action/install.sh"'

    - if: inputs.merge == ''
      uses: actions/cache@v5
      with:
        path: ${{ steps.install.outputs.runners }}
        key: ${{ steps.install.outputs.cache-key }}

    - id: run
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        ORCHESTRATE_CACHE: ${{ steps.install.outputs.cache }}
        INPUT_MODELS: ${{ inputs.models }}
        INPUT_DEVICES: ${{ inputs.devices }}
        INPUT_INVENTORY: ${{ inputs.inventory }}
        INPUT_BASE_REF: ${{ inputs.base-ref }}
        INPUT_BASE_MODEL: ${{ inputs.base-model }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_UPLOAD: ${{ inputs.upload }}
        INPUT_EXECUTORCH: ${{ inputs.executorch }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_OUT: ${{ inputs.out }}
      # exec lets a cancelled job's signal reach the run; -P keeps the workspace's modules off the path.
      run: exec "$PYTHON" -P -m orchestrator.github.action

    - if: ${{ !cancelled() && inputs.artifact == 'true' && steps.run.outputs.run != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.run.outputs.artifact-name }}
        path: ${{ steps.run.outputs.run }}
        overwrite: true
