PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo cluster postgres lint quick test faults generated schemas

install: $(READY)

demo: $(READY)
	$(BIN)/feedloom demo

cluster: $(READY)
	$(BIN)/feedloom demo --cluster

postgres: $(READY)
	$(BIN)/feedloom demo --postgres

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

quick: lint
	$(BIN)/pytest --numprocesses 4 --dist worksteal --quiet -m "not servers and not slow"

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

faults: $(READY)
	$(BIN)/python -m tests.faults --seeds 20

generated: schemas
	$(BIN)/python -m tests.support.settings_page > docs/settings.md

schemas: $(READY)
	$(BIN)/python -c 'from feedloom.schemas.json_schemas import schema_files; from pathlib import Path; \
	[Path("schemas/json", name).write_text(text) for name, text in schema_files().items()]'

$(READY): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
