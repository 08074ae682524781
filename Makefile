PYTHON ?= python3
BIN := .venv/bin
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: demo test slow-test fuzz lint generated long-test

demo: .venv/has-tscript
	$(BIN)/tscript roundtrip examples
	$(BIN)/tscript roundtrip examples/matmul.py examples/sign.py examples/softmax.py --lowered
	$(BIN)/tscript run examples/sign.py sign -2.5
	$(BIN)/python examples/matmul.py

test: .venv/has-dev-tools
	$(BIN)/pytest -q -n auto -m "not slow"

slow-test: .venv/has-dev-tools
	$(BIN)/pytest -q -n auto -m slow

fuzz: .venv/has-dev-tools
	$(BIN)/python -m tscript.testing.fuzz --count 300 --jobs $(JOBS)

lint: .venv/has-dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

generated: .venv/has-dev-tools
	$(BIN)/pytest -q tests/test_generated.py --update

long-test: .venv/has-dev-tools
	$(BIN)/python tests/graph/generated.py 2000
	$(BIN)/python tests/graph/generated.py 200 --sanitize
	$(BIN)/python tests/properties/generated.py 50000
	$(BIN)/python tests/properties/generated.py 2000 --lowered
	$(BIN)/python -m tscript.testing.schedules 20000
	$(BIN)/python -m tscript.testing.fuzz --count 20000 --jobs $(JOBS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-tscript: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/has-dev-tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
