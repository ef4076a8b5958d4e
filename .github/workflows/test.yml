name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    # The tests marked `full` need more disk than a hosted runner has; .ci/run has them all.
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.8
            3.10
            3.13
            3.11
      - run: python scripts/bootstrap.py >>"$GITHUB_PATH"
      - run: ruff check . && ruff format --check . && mypy && lint-imports
      # Without the variable, the doctors under test add nothing to this job's summary.
      - run: env -u GITHUB_ACTIONS python scripts/test

  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2022, macos-14]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python scripts/test -m portable tests/ci

  action:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2022, macos-14]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install onnxruntime
      - name: The CPU works
        uses: ./
        with:
          require: cpu
      - name: CUDA does not
        id: cuda
        uses: ./
        continue-on-error: true
        with:
          require: cuda
      - if: steps.cuda.outputs.verdict != 'fail'
        run: exit 1
