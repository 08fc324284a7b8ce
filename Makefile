PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A folder with catalogs/*.json and queries.jsonl, for the checks that can use one.
CORPUS ?=
# What `make windows` gives pytest, in place of its usual list.
TESTS ?=
# More workers than two cores, since many tests wait for a process.
PYTEST := $(BIN)/pytest -q -n 5 --dist worksteal
# The tests start meshtui hundreds of times, and each start would compile it again.
unexport PYTHONDONTWRITEBYTECODE

NPM_PACKAGES := @modelcontextprotocol/server-everything@2026.8.31 @modelcontextprotocol/server-filesystem@2026.8.31 \
	@modelcontextprotocol/server-memory@2026.8.31 @modelcontextprotocol/sdk@1.32.3 \
	@modelcontextprotocol/client@2.6.0 @octokit/openapi@23.0.2

ifneq ($(shell command -v uv),)
make_venv = uv venv --quiet --allow-existing --python $(PYTHON) $(1)
install = uv pip install --quiet --compile-bytecode --python $(1)/bin/python $(2)
else
make_venv = $(PYTHON) -m venv $(1)
install = $(1)/bin/python -m pip install --quiet $(2)
endif

.PRECIOUS: $(VENV)/.installed-%
.PHONY: run test long lint interop conformance clients faults eval stubs bench liveness screenshots ship wheels windows

run: $(VENV)/.installed
	$(BIN)/meshtui demo

test: $(VENV)/.installed-test
	$(PYTEST) -m 'not long and not interop'

long: $(VENV)/.installed-test
	$(PYTEST) -m 'long and not interop'

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

interop: $(VENV)/.installed-test .tools/.npm .tools/servers/.installed .tools/sqlite/.installed .tools/older/.npm
	$(BIN)/pytest -q -m interop

conformance: $(VENV)/.installed-test
	bash tests/conformance/install.sh
	$(BIN)/python tests/conformance/client.py
	$(BIN)/python tests/conformance/server.py

clients: $(VENV)/.installed-test
	sh tests/clients/install.sh
	$(BIN)/python -m tests.clients.closed

faults: $(VENV)/.installed-test
	$(BIN)/python tests/faults/kill_rounds.py --rounds 200 --seed 1

eval: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/search_eval.py $(CORPUS)

stubs: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/stubs.py $(CORPUS)
	$(BIN)/python benchmarks/contracts.py $(CORPUS)

bench: $(VENV)/.installed-test .tools/.npm .tools/peers/.installed
	$(BIN)/python -m benchmarks.speed $(if $(CORPUS),--corpus $(CORPUS))
	$(BIN)/python -m benchmarks.tap
	$(BIN)/python -m benchmarks.rules
	$(BIN)/python -m benchmarks.tests

liveness: $(VENV)/.installed-test .tools/.npm
	$(BIN)/python -m benchmarks.liveness
	$(BIN)/python -m benchmarks.large_review
	$(BIN)/python -m benchmarks.large_plan

screenshots: $(VENV)/.installed-dev
	$(BIN)/python -m tests.tui.screenshots screenshots

ship: $(VENV)/.installed-test
	PYTHON=$(PYTHON) bash tests/ship/install.sh

wheels:
	bash tests/platforms/wheels.sh

windows:
	PYTHON=$(PYTHON) bash tests/platforms/wine.sh $(TESTS)

$(VENV)/.installed: pyproject.toml
	$(call make_venv,$(VENV))
	$(call install,$(VENV),--editable .)
	touch $@

extras_test := test
extras_dev := dev,test,assistant,images,semantic

$(VENV)/.installed-%: pyproject.toml
	$(call make_venv,$(VENV))
	$(call install,$(VENV),--editable '.[$(extras_$*)]')
	touch $@

.tools/.npm: Makefile
	mkdir -p .tools
	npm install --prefix .tools --silent --no-audit --no-fund --no-package-lock $(NPM_PACKAGES)
	touch $@

# This release lists empty schemas with zod 4, which it would get if left to choose.
.tools/older/.npm: Makefile
	mkdir -p .tools/older
	npm install --prefix .tools/older --silent --no-audit --no-fund --no-package-lock \
		@modelcontextprotocol/server-filesystem@2025.3.28 zod@3.25.76
	touch $@

# Servers and peers get environments of their own, as they need other versions of the SDK.
.tools/servers/.installed: Makefile
	$(call make_venv,.tools/servers)
	$(call install,.tools/servers,mcp-server-git mcp-server-time)
	touch $@

.tools/sqlite/.installed: Makefile
	$(call make_venv,.tools/sqlite)
	$(call install,.tools/sqlite,mcp-server-sqlite==2025.4.25 'mcp<2')
	touch $@

.tools/peers/.installed: Makefile
	$(call make_venv,.tools/peers)
	$(call install,.tools/peers,toolplane==0.5.2 'fastmcp[code-mode]==4.2.10')
	touch $@
