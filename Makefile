PYTHON ?= python3
# The tests mostly wait for other processes, so two workers a core finish sooner than one.
WORKERS ?= $(shell expr 2 \* $$(getconf _NPROCESSORS_ONLN))
KILLS ?= 1000
CLAUDE_VERSION := 2.1.358
CODEX_VERSION := 0.177.4
PNPM_VERSION := 10.18.0

BIN := .venv/bin
CLIS := .tools/clis-$(CLAUDE_VERSION)-$(CODEX_VERSION)-$(PNPM_VERSION)

.PHONY: demo test lint clis chaos bench

demo: .venv/.installed
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh tasks-examples/demo.sh $(ENGINE)

test: lint clis
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/.installed
	$(BIN)/python tests/chaos.py --kills $(KILLS) $(ARGS)

bench: .venv/.installed-dev
	$(BIN)/python tests/bench/main.py $(ARGS)

ifeq ($(shell command -v npm),)
clis:
	@echo "Node.js is not installed: skipped installing Claude Code, Codex and pnpm, and the tests that drive them."
else
clis: $(CLIS)
endif

$(CLIS):
	npm install --prefix .tools --no-save --no-package-lock --no-audit --no-fund \
		@anthropic-ai/claude-code@$(CLAUDE_VERSION) @openai/codex@$(CODEX_VERSION) pnpm@$(PNPM_VERSION)
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	@touch $@ .venv/.installed
