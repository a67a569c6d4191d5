# Needs Python 3.11 or later and make. Everything else is installed under .venv and .tools.
PYTHON ?= python3
BIN := .venv/bin
SAM := .tools/sam/bin/sam
BENCH := .tools/bench

# Nothing but `make smoke` can fall back to AWS or to the metadata address.
ifeq ($(filter smoke,$(MAKECMDGOALS)),)
unexport AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN
export AWS_ACCESS_KEY_ID := test
export AWS_SECRET_ACCESS_KEY := test
export AWS_DEFAULT_REGION := us-east-1
export AWS_ENDPOINT_URL := http://127.0.0.1:9
export AWS_EC2_METADATA_DISABLED := true
export SAM_CLI_TELEMETRY := 0
endif

.PHONY: demo console quick test bytecode soak bench smoke lint scan format check

demo: $(BIN)/bucketload  ## Load an example on a throwaway local stack. Status 3 is its planted rejects.
	$(BIN)/bucketload run examples/orders.csv --prefix orders/ || test $$? -eq 3

console: $(BIN)/bucketload  ## Load two weeks of generated files on a local stack, and print its console's address.
	$(BIN)/python -m examples.console.demo

quick: bytecode  ## Run the tests that need no emulator, except those marked slow.
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" tests/unit tests/template tests/test_project.py

# Three workers, even on two cores: see the groups in tests/conftest.py.
test: bytecode $(SAM)  ## Run the tests.
	$(BIN)/pytest -n 3 --dist loadgroup

# The tests start hundreds of processes. With PYTHONDONTWRITEBYTECODE set, each would compile the package anew.
bytecode: .venv/dev
	$(BIN)/python -m compileall -q src/bucketload

soak: .venv/dev  ## Run the seeded tests of random files, faults, undos and partners on many more seeds.
	SEEDS=$(or $(SEEDS),5000) $(BIN)/pytest -s tests/unit/jobs/test_any_schedule.py tests/unit/jobs/undo/test_any_undos.py \
		tests/unit/jobs/partners/test_any_partners.py

bench: $(BENCH)/ready  ## Run the benchmarks, or those in ONLY, and write their tables and plots into docs/.
	$(BENCH)/bin/python -m benchmarks $(ONLY)

smoke: .venv/dev  ## Run the end-to-end tests against the deployed stack STACK, with your own credentials.
	@test -n "$(STACK)" || { echo "Give the stack's name: make smoke STACK=bucketload"; exit 2; }
	BUCKETLOAD_SMOKE_STACK="$(STACK)" $(BIN)/pytest -raP tests/smoke

lint: .venv/dev $(SAM)  ## Check style, types, the direction of imports, and the template.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(SAM) validate --lint

scan: .tools/checkov/bin/checkov  ## Scan the template. Each finding that stands is justified in .checkov.yaml.
	.tools/checkov/bin/checkov --config-file .checkov.yaml

format: .venv/dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

check: lint test

$(BIN)/bucketload: pyproject.toml src/requirements.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement src/requirements.txt --editable .
	touch $@

.venv/dev: $(BIN)/bucketload requirements-dev.txt
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@

# The benchmarks run on the functions' Python. .ci/run leaves one in .tools/bin if the PATH has none.
$(BENCH)/ready: pyproject.toml src/requirements.txt requirements-dev.txt requirements-bench.txt
	PATH="$(CURDIR)/.tools/bin:$$PATH" python3.13 -m venv $(BENCH)
	$(BENCH)/bin/pip install --quiet --requirement requirements-dev.txt --requirement requirements-bench.txt --editable .
	touch $@

.tools/checkov/bin/checkov: requirements-scan.txt
	$(PYTHON) -m venv .tools/checkov
	.tools/checkov/bin/pip install --quiet --requirement requirements-scan.txt
	touch $@

$(SAM): requirements-sam.txt
	$(PYTHON) -m venv .tools/sam
	.tools/sam/bin/pip install --quiet --requirement requirements-sam.txt
	touch $@
