name: tests
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "3.11", cache: pip}
      - run: make lint

  test:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.10", "3.14"]
        include:
          - {os: ubuntu-24.04-arm, python: "3.12"}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "${{ matrix.python }}", cache: pip}
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install --editable . --group test
      - run: python -m pip install --no-deps --group oracle
      - run: python -m pytest --pyargs pytest_tsbad.suite --tsb-ad-demo -m slow -n 2
      - run: python -m pytest -n auto --dist worksteal

  free-threaded:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: 3.14t, cache: pip}
      - run: python -m pip install --editable . scikit-learn
      - run: python -m pytest -W error --pyargs pytest_tsbad.suite --tsb-ad-demo -m slow -n 2
      - run: python -m pytest -n auto tests/platforms tests/forest
