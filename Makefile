PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: test unit e2e lint format setup clean

test: $(READY)  ## unit and end-to-end tests
	$(BIN)/pytest

unit: $(READY)  ## the tests that need no control plane
	$(BIN)/pytest tests/unit

e2e: $(READY)  ## the tests on a real control plane
	$(BIN)/pytest tests/e2e

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

setup: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

clean:
	rm -rf $(VENV) build dist

.PHONY: manifests e2e-kind

manifests: $(READY)  ## rewrite deploy/ and the chart's generated files
	$(BIN)/python charts/generate.py

e2e-kind: $(READY)  ## the image and the chart on a kind cluster; needs kind and Docker
	$(BIN)/pytest tests/kind/scenarios.py

.PHONY: demo

demo:  ## the server-group examples on a real local control plane
	@echo "Setting up $(VENV) (about a minute the first time)"
	@$(MAKE) --silent --no-print-directory setup
	@$(BIN)/python examples/demo.py

.PHONY: conformance

NOVA_VENV ?= .venv-nova

conformance: $(READY) $(NOVA_VENV)/.ready  ## compare the filters and weighers with real Nova's
	$(BIN)/python -m conformance --nova-python $(NOVA_VENV)/bin/python

$(NOVA_VENV)/.ready: conformance/requirements.txt
	$(PYTHON) -m venv $(NOVA_VENV)
	$(NOVA_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

.PHONY: chaos

chaos: $(READY)  ## 12,000 pods under faults, then a check of the history; options go in CHAOS="--seed 2"
	$(BIN)/python -m chaos $(CHAOS)

.PHONY: bench

bench: $(READY) $(NOVA_VENV)/.ready  ## the benchmark; SECTIONS="engine latency" runs only those
	$(BIN)/python -m bench --nova-python $(NOVA_VENV)/bin/python $(SECTIONS)
