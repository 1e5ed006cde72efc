name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - {library: dspy, python: "3.10", dependencies: lowest}
          - {library: dspy, python: "3.11", dependencies: newest}
          - {library: dspy, python: "3.12", dependencies: "2.6"}
          - {library: dspy, python: "3.13", dependencies: newest}
          - {library: crewai, python: "3.10", dependencies: lowest}
          - {library: crewai, python: "3.12", dependencies: newest}
          - {library: crewai, python: "3.13", dependencies: newest}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: >-
          scripts/test ${{ matrix.library }}
          --python ${{ matrix.python }} --dependencies ${{ matrix.dependencies }}

  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/lint
      - name: Docs snippets and examples
        run: scripts/test --docs
      - name: The live suite, on the stand-in
        run: scripts/test --standin -m e2e
      - run: scripts/test --sdist
      - run: scripts/check_packages
      - run: scripts/check_scaffolds
