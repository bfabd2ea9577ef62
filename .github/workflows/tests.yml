name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install torch for the CPU, since the usual build is several GB
        run: |
          python -m venv .venv
          .venv/bin/pip install torch --constraint constraints.txt \
            --index-url https://download.pytorch.org/whl/cpu
      - run: .ci/run

  elsewhere:
    name: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install --editable ".[dev]" --constraint constraints.txt
      - run: python -m pytest --quiet --numprocesses auto --dist loadfile
        env:
          CI: "" # These have no `chromium` on the PATH, so the pages' tests must be allowed to skip.
