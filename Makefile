PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest lint bench calibration

# To choose a PyTorch build, name it: make test TORCH=torch==2.13.0
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(if $(TORCH),$(BIN)/pip install --quiet "$(TORCH)")
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/unshallow demo

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# The lowest version of each direct dependency, in an environment of its own.
test-oldest: .venv/installed
	$(BIN)/python tests/oldest.py $(if $(TORCH),"$(TORCH)") > .venv/oldest.txt
	$(PYTHON) -m venv .venv/oldest
	.venv/oldest/bin/pip install --quiet --constraint .venv/oldest.txt --editable ".[dev]"
	.venv/oldest/bin/pytest -n auto --maxprocesses 4 --dist worksteal -W default $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m benchmarks

calibration: .venv/installed
	$(BIN)/python -m benchmarks.calibration
