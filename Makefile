PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: install demo cluster lint test

install: $(READY)

demo: $(READY)
	$(BIN)/feedloom demo

cluster: $(READY)
	$(BIN)/feedloom demo --cluster

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest

$(READY): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
