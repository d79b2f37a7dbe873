PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
TRAINING := .venv/.training

.PHONY: demo training test test-quick faults soak soak-servers e2e e2e-kubelet gpu-check lint accuracy bench-probe bench-hangs bench-backtest bench-scale generate report-picture

demo: $(READY)
	@$(BIN)/gpuwarden demo $(ARGS)

training: $(TRAINING)

# The cluster tests mostly wait, so more workers than cores still help.
test: $(READY) $(TRAINING)
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

test-quick: $(READY)
	$(BIN)/pytest -n auto --dist worksteal -m "not servers and not matrix" $(ARGS)

faults: $(READY)
	$(BIN)/pytest tests/faults tests/cluster tests/simulation tests/chart tests/cli -n 4 --dist worksteal -m matrix $(ARGS)

soak: $(READY)
	@$(BIN)/python -m tests.simulation $(ARGS)

soak-servers: $(READY)
	@$(BIN)/python -m tests.faults.soak $(ARGS)

SCENARIOS = $(BIN)/pytest e2e -v --durations=0 --durations-min=5 $(ARGS)

e2e: $(READY) $(TRAINING)
	e2e/kind.sh $(SCENARIOS)

e2e-kubelet: $(READY) $(TRAINING)
	PATH="$(CURDIR)/$(BIN):$$PATH" e2e/kubelet/run.sh $(SCENARIOS)

gpu-check: $(READY)
	$(BIN)/pytest tests/real_gpu -v -rA --maxfail=5 $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

accuracy: $(READY)
	@$(BIN)/python -m benchmarks.accuracy

bench-probe: $(READY)
	@$(BIN)/python -m benchmarks.probe $(ARGS)

bench-hangs: $(TRAINING)
	@$(BIN)/python -m benchmarks.hangs $(ARGS)

bench-backtest: $(READY)
	@$(BIN)/python -m benchmarks.backtest $(ARGS)

bench-scale: $(READY)
	@$(BIN)/python -m benchmarks.scale $(ARGS)

generate: $(READY)
	$(BIN)/python -m gpuwarden.api.crd crds
	$(BIN)/python charts/generate.py
	$(BIN)/python -m gpuwarden.api.reference > docs/fields.md

# Needs Chromium.
report-picture: $(READY)
	$(BIN)/python -m tests.report_picture docs/report.png

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "gpuwarden needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12"; exit 2; }
	@echo "Installing gpuwarden into .venv (once)"
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@

$(TRAINING): $(READY)
	@echo "Installing PyTorch, Transformers and Lightning into .venv (once)"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[training]'
	@touch $@
