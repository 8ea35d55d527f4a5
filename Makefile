# Each target sets up .venv first, and again whenever pyproject.toml changes.
PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest

.PHONY: demo test lowest lint dev

demo: .venv/.installed
	$(BIN)/hpo tune sklearn:breast_cancer

test: dev
	$(BIN)/pytest --numprocesses 2

lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest --numprocesses 2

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

# The oldest versions that pyproject.toml allows. The test tools have no floors, so they come after.
$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct \
		--extra dask --extra mat73 --extra bench --output-file $(LOWEST)/pins.txt pyproject.toml
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) \
		--requirement $(LOWEST)/pins.txt --editable '.[test]'
	touch $@
