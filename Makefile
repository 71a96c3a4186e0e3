VENV ?= .venv
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := $(VENV)/Scripts
else
PYTHON ?= python3
BIN := $(VENV)/bin
endif
# Recipes use no shell commands but Python, so that they also work where make calls cmd.exe.
PY := "$(BIN)/python"
SGR := $(PY) -m sgr_cli

ifneq ($(wildcard ../shared/data),)
export SGR_DATA_DIR ?= $(abspath ../shared/data)
endif

.PHONY: reproduce claims demo test test-lowest lint sensitivity studies bench
.NOTPARALLEL:

reproduce: $(VENV)/.has-base
	$(SGR) run configs/yale.yaml
	$(SGR) plot results/yale

claims: $(VENV)/.has-base
	$(PY) benchmarks/claims.py

demo: $(VENV)/.has-base
	$(SGR) run configs/demo.yaml
	$(SGR) plot results/demo

test: $(VENV)/.has-dev
	$(PY) -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The same tests in an environment of their own, with each dependency at its lowest declared version.
test-lowest:
	"$(MAKE)" test VENV=.venv-lowest EXTRAS=[dev,cluster,embed] PINS="$(shell $(PYTHON) tests/lowest_versions.py)"

lint: $(VENV)/.has-dev
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

sensitivity: $(VENV)/.has-base
	$(PY) benchmarks/sensitivity.py
	$(PY) benchmarks/significance.py

studies: $(VENV)/.has-base
	$(PY) benchmarks/studies.py

bench: $(VENV)/.has-bench
	$(PY) benchmarks/solvers.py
	$(PY) benchmarks/scale.py
	$(PY) benchmarks/commands.py
	$(PY) benchmarks/reading.py
	$(PY) benchmarks/review.py
	$(PY) benchmarks/fixing.py
	$(PY) benchmarks/audit.py
	$(PY) benchmarks/audit_check.py
	$(PY) benchmarks/audit_hard_cases.py
	$(PY) benchmarks/audit_votes.py
	$(PY) benchmarks/audit_speed.py
	$(PY) benchmarks/outliers.py
	$(PY) benchmarks/training.py

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-dev: EXTRAS := [dev,cluster]
$(VENV)/.has-bench: EXTRAS := [bench,embed]
$(VENV)/.has-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(PY) -m pip install --quiet --editable ".$(EXTRAS)" $(PINS)
	$(PY) -c "import pathlib; pathlib.Path('$@').touch()"
