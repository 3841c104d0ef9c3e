# `make demo`, `make test` and `make lint` install what they need into .venv first.

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint deb test-deb

demo: .venv/has-nbmilter
	PATH="$(CURDIR)/$(BIN):$$PATH" sh demo/run

# The tests start the command a thousand times, and spend much of their time waiting for servers.
test: .venv/has-test
	$(BIN)/python -m compileall -q nbmilter
	$(BIN)/pytest --dist worksteal -n $$(($$(nproc) + 1)) --maxprocesses 8

lint: .venv/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

deb:
	debian/build

# As root. It needs mmdebstrap and systemd-container, and boots clean Debian 12 and 13 systems.
test-deb: deb .venv/has-test
	$(BIN)/pytest tests/deployment/clean_systems.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-nbmilter: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# pymilter has to be compiled. Where it cannot be, the tests of its engine skip.
.venv/has-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	$(BIN)/pip install --quiet --editable '.[libmilter]' > .venv/pymilter.log 2>&1 || \
	    echo 'pymilter was not built (see .venv/pymilter.log): it needs gcc, python3-dev and libmilter-dev.'
	touch $@
