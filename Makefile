# Needs Python 3.10 or later and a C compiler. Everything else goes into $(VENV).
BASE_PYTHON ?= python3
VENV ?= .venv
PYTHON = $(VENV)/bin/python
PIP = $(PYTHON) -m pip install --quiet --disable-pip-version-check --no-warn-conflicts
CYTHON_SOURCES = $(shell find rcf_core pytest_tsbad -name '*.pyx' -o -name '*.px[di]')

.PHONY: demo test test-windows test-pythons lint bench-setup

demo: $(VENV)/.built
	$(PYTHON) -m pytest --tsb-ad-demo -q tests/test_suite.py -k test_aggregate_auc

test: $(VENV)/.built $(VENV)/.test
	$(PYTHON) -m pytest -n auto --dist worksteal

test-windows: $(VENV)/.built
	VENV=$(VENV) .ci/windows

test-pythons:
	.ci/pythons

lint: $(VENV)/.built $(VENV)/.test $(VENV)/.lint
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	PATH="$(abspath $(VENV))/bin:$$PATH" cython-lint $(CYTHON_SOURCES)
	$(VENV)/bin/lint-imports --no-logo

$(VENV)/.made:
	$(BASE_PYTHON) -m venv $(VENV)
	$(PIP) 'pip>=25.1'
	touch $@

$(VENV)/.built: $(VENV)/.made pyproject.toml setup.py $(CYTHON_SOURCES) rcf_core/_kernel/vector.h
	@echo "Building the forest and the metrics. That takes a minute or two."
	@$(PIP) --editable . >$(VENV)/build.log 2>&1 || { cat $(VENV)/build.log; exit 1; }
	touch $@

$(VENV)/.test: $(VENV)/.made pyproject.toml
	$(PIP) --group test
	$(PIP) --no-deps --group oracle
	touch $@

$(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.made pyproject.toml
	$(PIP) --group $*
	touch $@

bench-setup: $(VENV)/.built $(VENV)/.test $(VENV)/.bench

include sanitize.mk
sanitize sanitize-short: $(VENV)/.built $(VENV)/.test
