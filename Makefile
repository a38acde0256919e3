# Each target sets up what it needs: a virtual environment in .venv, and system packages.

PYTHON ?= python3
BIN := .venv/bin
DISPLAYED := $(DISPLAY)$(WAYLAND_DISPLAY)$(filter Darwin,$(shell uname))
export PYTHON

.PHONY: demo test lint parsers bench fuzz clean

demo: .venv/gui.stamp
	@$(BIN)/python scripts/demo.py
ifneq ($(DISPLAYED),)
	@scripts/system-packages qt x11
	@$(BIN)/python scripts/demo.py --view
else
	@echo "There is no display, so the viewer stays closed. With one, \`make demo\` opens it too."
endif

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4 -q

lint: .venv/dev.stamp
	@scripts/system-packages qt test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/formatkit compile --check formatkit examples

parsers: .venv/dev.stamp
	@scripts/system-packages test
	$(BIN)/formatkit compile formatkit examples

bench: .venv/dev.stamp
	@scripts/system-packages qt test
	@scripts/system-packages bench
	@$(BIN)/python -m compileall -q formatkit gui
	$(BIN)/python -m benchmarks $(ONLY)

fuzz: .venv/dev.stamp
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m fuzz --seconds $(or $(FOR),60)

clean:
	rm -rf .venv build dist

$(BIN)/python:
	@scripts/system-packages python
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("formatkit needs Python 3.11 or later; try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/%.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@$(BIN)/python -m compileall -q formatkit gui
	@touch $@
