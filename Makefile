# Each target makes the virtual environment that it needs. PYTHON chooses the interpreter.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find src python -name '*.rs' -o -name '*.py' -o -name '*.pyi')
# One interpreter for every build, so that cargo can reuse its work.
export PYO3_PYTHON := $(BIN)/python

.PHONY: demo test lint benchmark

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: lint $(VENV)/installed $(VENV)/group-test
	LD_LIBRARY_PATH="$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_config_var("LIBDIR"))'):$$LD_LIBRARY_PATH" \
		cargo test --quiet
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 8 --dist loadgroup

lint: $(VENV)/group-lint $(VENV)/group-test
	cargo fmt --check
	cargo clippy --quiet --all-targets -- --deny warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmark: $(VENV)/installed
	$(BIN)/pip install --quiet --requirement benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(ROWS)

$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'
	touch $@

$(VENV)/installed: $(VENV)/created $(SOURCES)
	$(BIN)/pip install --quiet .
	touch $@

$(VENV)/group-%: $(VENV)/created pyproject.toml
	$(BIN)/pip install --quiet --group $*
	touch $@
