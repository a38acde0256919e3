# Each target sets up what it needs: a virtual environment in .venv, and system packages.

PYTHON ?= python3
BIN := .venv/bin
DISPLAYED := $(DISPLAY)$(WAYLAND_DISPLAY)$(filter Darwin,$(shell uname))
A_RELOCATION := sample: hotspot.reloc --at 0x3ff92906670
export PYTHON

.PHONY: demo test test-quick test-install lint parsers bench fuzz clean

demo: .venv/gui.stamp
	$(BIN)/formatkit info sample:
	$(BIN)/formatkit list sample: hotspot.call-site --where class=Workload --where 'method=call*'
	$(BIN)/formatkit decode $(A_RELOCATION)
	$(BIN)/formatkit decode tests/data/Frames.class --hex --depth 1
ifneq ($(DISPLAYED),)
	@scripts/system-packages qt x11
	$(BIN)/formatkit view $(A_RELOCATION)
else
	@echo "There is no display, so the viewer stays closed. With one, \`make demo\` opens it too."
endif

test: lint
	scripts/check-install wheel
	$(BIN)/pytest -n auto --maxprocesses 4 -q

test-quick: .venv/dev.stamp
	@scripts/system-packages qt test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pytest -n auto --maxprocesses 4 -q -m 'not slow'

test-install: .venv/dev.stamp
	@scripts/system-packages qt test
	scripts/check-install wheel git upgrade lowest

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
