# Each target sets up .venv first. Choose another interpreter with `make demo PYTHON=python3.12`.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo test test-slow lint docs compiled

demo: $(INSTALLED)
	$(BIN)/evalkit demo

test: compiled
	$(PYTEST) -m 'not slow'

test-slow: compiled
	$(PYTEST) -m slow

# The tests start hundreds of processes, which would each compile evalkit where PYTHONDONTWRITEBYTECODE is set.
compiled: $(INSTALLED)-test
	@$(BIN)/python -m compileall -q evalkit

lint: $(INSTALLED)-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: $(INSTALLED)-docs
	$(BIN)/python docs/make_reference.py
	$(BIN)/evalkit cases schema
	$(BIN)/mkdocs build
	@echo "The site is in site/. To read and search it, run: $(BIN)/mkdocs serve"

# pip is the last thing that venv writes, so an interrupted start is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	  echo "evalkit needs Python 3.11 or newer, and $(PYTHON) is: $$($(PYTHON) --version 2>&1)." >&2; \
	  echo "Name a newer one, as in: make $(or $(MAKECMDGOALS),demo) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml | $(BIN)/pip
	@echo "Installing evalkit into .venv; the first time takes a few minutes."
	$(BIN)/pip install --quiet --editable .
	@touch $@

# One stamp for each extra, so that the demo does not wait for the test tools.
$(INSTALLED)-%: pyproject.toml | $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
