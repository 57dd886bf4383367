PYTHON ?= python3
# The tests mostly wait for other processes, so two workers a core finish sooner than one.
WORKERS ?= $(shell expr 2 \* $$(getconf _NPROCESSORS_ONLN))
KILLS ?= 1000
WALKS ?= 1000
CLAUDE_VERSION := 2.1.358
CODEX_VERSION := 0.177.4
PNPM_VERSION := 10.18.0
GEMINI_VERSION := 0.72.0
OPENCODE_VERSION := 1.19.5

BIN := .venv/bin
CLIS := .tools/clis-$(CLAUDE_VERSION)-$(CODEX_VERSION)-$(PNPM_VERSION)
MORE_CLIS := .tools/more-clis/$(GEMINI_VERSION)-$(OPENCODE_VERSION)

.PHONY: demo quick test lint clis chaos bench

demo: .venv/.installed
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh tasks-examples/demo.sh $(ENGINE)

quick: .venv/.installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal --quick $(ARGS)

test: lint clis
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/.installed
	$(BIN)/python tests/chaos.py --kills $(KILLS) $(ARGS)
	$(BIN)/python tests/walk.py --walks $(WALKS) $(ARGS)

bench: .venv/.installed-dev
	$(BIN)/python tests/bench/main.py $(ARGS)

ifeq ($(shell command -v npm),)
clis:
	@echo "Node.js is not installed: skipped installing the agents' CLIs and pnpm, and the tests that drive them."
else
clis: $(CLIS) $(MORE_CLIS)
endif

$(CLIS):
	npm install --prefix .tools --no-save --no-package-lock --no-audit --no-fund \
		@anthropic-ai/claude-code@$(CLAUDE_VERSION) @openai/codex@$(CODEX_VERSION) pnpm@$(PNPM_VERSION)
	@touch $@

$(MORE_CLIS):
	npm install --prefix $(@D) --no-save --no-package-lock --no-audit --no-fund \
		@google/gemini-cli@$(GEMINI_VERSION) opencode-ai@$(OPENCODE_VERSION)
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	@touch $@ .venv/.installed
