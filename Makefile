PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed
NODE_READY := node_modules/.installed
# Without Node, the checks of TypeScript are left out, except in CI.
WITH_NODE := $(if $(or $(CI),$(shell command -v npm)),$(NODE_READY))

# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo cluster postgres tools clients console lint quick test faults generated schemas

install: $(READY)

demo: $(READY)
	$(BIN)/feedloom demo

cluster: $(READY)
	$(BIN)/feedloom demo --cluster

postgres: $(READY)
	$(BIN)/feedloom demo --postgres

tools: $(READY)
	micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/tools" --channel conda-forge kubernetes-helm kubernetes-server etcd

clients: $(READY) $(NODE_READY)
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist ./clients/python
	npm pack --silent --workspace feedloom --pack-destination dist

console: $(NODE_READY)
	node console/build.js

lint: $(READY) $(WITH_NODE)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(if $(WITH_NODE),npm run --silent lint)

quick: lint
	$(BIN)/pytest --numprocesses 4 --dist worksteal --quiet -m "not servers and not slow"

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

faults: $(READY)
	$(BIN)/python -m tests.faults --seeds 20

generated: schemas $(NODE_READY)
	$(BIN)/python -m tests.support.settings_page > docs/settings.md
	$(BIN)/python -m tests.support.openapi_document | npm run --silent types > clients/typescript/src/schema.ts
	node console/build.js

schemas: $(READY)
	$(BIN)/python -c 'from feedloom.schemas.json_schemas import schema_files; from pathlib import Path; \
	[Path("schemas/json", name).write_text(text) for name, text in schema_files().items()]'

$(READY): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

$(NODE_READY): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	touch $@
