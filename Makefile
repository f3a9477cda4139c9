PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --only-binary :all: --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install --quiet --only-binary :all: --editable '.[test]'
	touch $@

test: .venv/tools
	$(BIN)/pytest --numprocesses auto

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
