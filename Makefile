# Needs only Python 3.11+ and make. Each target sets up what it needs in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt

.PHONY: help demo test lint format requirements

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /make \1: /p' Makefile

demo: $(VENV)/.runtime ## Run the demo; ARGS="--bind 127.0.0.1:8001" passes options
	@$(BIN)/exactsend demo $(ARGS)

test: $(VENV)/.dev ## Run the tests; ARGS="tests/api -x" passes options
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: export EXACTSEND_HOME := $(VENV)/lint-home
lint: $(VENV)/.dev ## Check style, types, imports, migrations and deployment settings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --config-file client/pyproject.toml --cache-dir .mypy_cache/client
	$(BIN)/lint-imports --no-logo
	$(BIN)/exactsend makemigrations --check --dry-run
	EXACTSEND_URL=https://approvals.example.com $(BIN)/exactsend check --deploy --fail-level WARNING

format: $(VENV)/.dev ## Fix what ruff can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

requirements: ## Pin the dependencies again, with uv; ARGS=--upgrade moves them forward
	uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make requirements" \
		--extra dev --extra test --output-file requirements.txt pyproject.toml client/pyproject.toml $(ARGS)

$(VENV)/.runtime: pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing exactsend in $(VENV)"
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml client/pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing exactsend and its test tools in $(VENV)"
	@$(INSTALL) --editable ".[dev]" --editable "./client[test]"
	@touch $@ $(VENV)/.runtime

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("exactsend needs Python 3.11+. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
