PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: train test test-long test-ray test-trackers lint docs bench

# The default task until it is solved, or: make train ARGS="env=pendulum_v seed=1"
train: .venv/installed
	$(BIN)/python train.py $(or $(ARGS),train.target_return=-200)

test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

test-long: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m long $(ARGS)

# Apart from `test`, because Ray contacts cloud metadata addresses when it starts.
test-ray: .venv/installed-dev .venv/installed-ray
	$(BIN)/python -m pytest -m ray $(ARGS)

# Apart too, because both libraries have telemetry.
test-trackers: .venv/installed-dev .venv/installed-mlflow .venv/installed-wandb
	$(BIN)/python -m pytest -m tracker $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/make_settings.py

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.time_to_solve $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

# One extra, or several: make .venv/installed-robotics,bullet
.venv/installed-%: .venv/installed
	$(INSTALL) --editable ".[$*]"
	touch $@
