# Builds and tests the files of a release. It publishes nothing.
name: wheels
on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [.github/workflows/wheels.yml, MANIFEST.in, pyproject.toml, setup.py]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v7
        with: {name: sdist, path: dist/*.tar.gz, if-no-files-found: error}

  # From the sdist, so that a file that it lacks fails here and not for a user.
  wheels:
    needs: sdist
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    steps:
      - uses: actions/download-artifact@v8
        with: {name: sdist, path: dist}
      - uses: actions/setup-python@v7
        with: {python-version: "3.14"}
      - run: python -m pip install "cibuildwheel>=4,<5"
      - run: python -m cibuildwheel dist/*.tar.gz
        shell: bash
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
          if-no-files-found: error
