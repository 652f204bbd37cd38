PYTHON ?= python3
BIN := .venv/bin
COMPILED := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi' -o -name '*.h')

.PHONY: demo test lint always

demo: .venv/demo.installed
	$(BIN)/python examples/demo.py

test: .venv/dev.installed
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p slimboost

$(BIN)/python:
	$(PYTHON) -m venv .venv

# A strict editable install links each file. Edits to Python show at once; a new, removed or
# compiled file needs another install. This list changes only when the set of files does.
.venv/files: always | $(BIN)/python
	@find src adapters -name '*.py' -o -name '*.py[xi]' -o -path '*/templates/*' | sort > $@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

.venv/%.installed: pyproject.toml setup.py .venv/files $(COMPILED)
	$(BIN)/python -m pip install --quiet --editable '.[$*]' --config-settings editable_mode=strict
	@touch $@ .venv/demo.installed
