# Each target makes the virtual environment and installs what it needs.
# That is made with PYTHON if it is set, or else with the version in .python-version if it is there.
VENV_PYTHON := $(or $(PYTHON),$(shell command -v python$$(cat .python-version)),python3)
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench gpu gpu-run

demo: $(VENV)/.demo
	$(BIN)/python examples/quickstart.py

test: $(VENV)/.dev
	$(BIN)/python -m pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	set -e; for script in benchmarks/*_speed.py; do $(BIN)/python $$script; done

# With a Python that has the packages already, this installs nothing and needs no network.
gpu:
	@if $(PYTHON) -c 'import lightning, numba, pytest, torch, torchmetrics' 2>/dev/null; \
	then $(MAKE) gpu-run; else $(MAKE) $(VENV)/.gpu && $(MAKE) gpu-run PYTHON=$(BIN)/python; fi

gpu-run: export PYTHONPATH := $(CURDIR):$(CURDIR)/integrations:$(PYTHONPATH)
gpu-run:
	@$(PYTHON) -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch finds no CUDA device")'
	$(PYTHON) -m pytest --noconftest -m gpu tests/integrations/torchmetrics --ignore-glob='*/test_ddp.py'
	$(PYTHON) benchmarks/torchmetrics_speed.py

$(VENV)/.gpu: $(VENV)/.pip pyproject.toml
	$(BIN)/python -m pip install --quiet --editable '.[lightning]' pytest
	touch $@

$(VENV)/.pip:
	@$(VENV_PYTHON) -c 'import sys; sys.exit("aucplug needs Python 3.14 or later: set PYTHON" if sys.version_info < (3, 14) else 0)'
	$(VENV_PYTHON) -m venv $(VENV)
	touch $@

$(VENV)/.demo: $(VENV)/.pip pyproject.toml
	$(BIN)/python -m pip install --quiet --editable '.[lightgbm,xgboost,sklearn,lightning]' --group demo
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: $(VENV)/.pip pyproject.toml
	$(BIN)/python -m pip install --quiet --editable '.[all]' --group $*
	touch $@
