# Each target sets up .venv first, and again whenever pyproject.toml changes.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint dev

demo: .venv/.installed
	$(BIN)/hpo tune sklearn:breast_cancer

test: dev
	$(BIN)/pytest

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

dev: .venv/.installed-dev

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed
