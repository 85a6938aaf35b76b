name: CI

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

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: bash .ci/run
      - if: runner.os != 'Linux'
        run: uv run pytest
        env:
          PYTHONUTF8: "1" # For the tests' own files. The wheel is tried without it.
      - if: runner.os != 'Linux'
        run: bash .ci/try-wheel

  standalone:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest runner that is not deprecated: the app needs the C library it was built on.
          - { os: ubuntu-24.04, app: darkloom, program: darkloom/darkloom }
          - { os: windows-latest, app: darkloom, program: darkloom/Darkloom.exe }
          - { os: macos-latest, app: Darkloom.app, program: Darkloom.app/Contents/MacOS/darkloom }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.11"
      - if: runner.os == 'Linux'
        run: bash .ci/install-packages
      - run: uv run --no-dev --group standalone pyinstaller packaging/darkloom.spec
      - run: ${{ runner.os == 'Linux' && 'xvfb-run -a' || '' }} uv run --no-sync python packaging/smoke.py dist/${{ matrix.program }}
      # An artifact by itself would lose symbolic links and the right to execute.
      - run: tar -C dist -czf darkloom-${{ runner.os }}.tar.gz ${{ matrix.app }}
      - uses: actions/upload-artifact@v4
        with:
          name: darkloom-${{ runner.os }}
          path: darkloom-${{ runner.os }}.tar.gz
