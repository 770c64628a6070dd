CASE ?= thornwood
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DEV := .venv/.dev
# Without bytecode, each of the hundreds of commands that the tests start compiles lockedroom again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest

# Handed over through the environment, so that no value is ever read as shell code.
export CASE MODEL QUESTION ARGS

.PHONY: setup engine investigate compare bench lint
.PHONY: test test-adapters test-agents test-engines test-install test-quick test-wheels

setup: $(DEV)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
	  || { echo "lockedroom needs Python 3.11 or later. Name one with: make PYTHON=python3.12"; exit 2; }
	@echo "Installing lockedroom into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@$(BIN)/python -m compileall -q runner
	@touch $@

$(DEV): $(READY)
	@echo "Installing the extras and the development tools"
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,inspect,mcp,ray]'
	@# Only for its ATIF validator, which needs neither its many dependencies nor Python 3.12.
	@$(BIN)/pip install --quiet --no-deps --ignore-requires-python --no-compile harbor==0.26.0
	@touch $@

engine: $(READY)
	@$(BIN)/python scripts/set_up_engine.py

# The one fall-back to an emulator: a recorded run involves no model, and so nothing untrusted.
investigate: $(READY)
	@shell=docker; $(BIN)/python scripts/set_up_engine.py || { \
	  status=$$?; [ $$status = 3 ] && [ -z "$$MODEL$$ARGS" ] || exit $$status; shell=bashkit; \
	  echo "NOTICE: no container engine could be had. This is the recorded run on bashkit, an" >&2; \
	  echo "emulated shell, and not in the locked-down container." >&2; }; \
	$(BIN)/lockedroom investigate "$$CASE" --shell $$shell $(if $(MODEL),--model "$$MODEL") \
	  $(if $(value QUESTION),--question "$$QUESTION") $(ARGS)

compare: engine
	@$(BIN)/lockedroom compare "$$CASE" --out traces/comparison.json $(ARGS)
	@$(BIN)/lockedroom report traces/comparison.json --out traces/comparison.html

test: $(DEV) engine
	$(PYTEST) --numprocesses 3 --dist loadgroup $(ARGS)

test-quick: $(DEV) engine
	$(PYTEST) --quick --numprocesses 2 --dist worksteal $(ARGS)

test-agents: $(DEV) engine
	$(BIN)/pytest -m agents tests/programs $(ARGS)

# The frameworks are large, and need other versions than .venv has.
test-adapters: .venv-adapters/.ready
	@.venv-adapters/bin/python scripts/set_up_engine.py
	.venv-adapters/bin/mypy --cache-dir .venv-adapters/mypy --follow-imports silent \
	  $(patsubst %,runner/lockedroom/adapters/%.py,deepagents openai_agents pydantic_ai)
	.venv-adapters/bin/pytest -p no:asyncio tests/frameworks $(ARGS)

.venv-adapters/.ready: pyproject.toml tests/frameworks/constraints.txt
	@echo "Installing the agent frameworks into .venv-adapters"
	@$(PYTHON) -m venv .venv-adapters
	@.venv-adapters/bin/pip install --quiet --no-compile --constraint tests/frameworks/constraints.txt \
	  --editable '.[deepagents,openai-agents,pydantic-ai]' hypothesis langchain-tests mypy pytest
	@touch $@

test-install: engine
	PYTHON=$(PYTHON) scripts/try_install.sh

test-wheels: $(READY)
	$(BIN)/python scripts/check_macos_wheels.py $(ARGS)

# Needs root on Debian, with mmdebstrap and podman installed.
test-engines: $(DEV) engine
	$(BIN)/pytest -q tests/runtime
	for engine in docker-26 podman runsc; do $(BIN)/pytest -q tests/runtime --engine $$engine || exit; done

# Needs root on Debian, with mmdebstrap, bubblewrap and the docker command installed.
bench: $(DEV) engine .peers/.ready
	@$(BIN)/python -m compileall -q runner
	$(BIN)/python -m benchmarks $(ARGS)

.peers/.ready: benchmarks/peers.txt
	$(PYTHON) -m venv .peers
	.peers/bin/pip install --quiet --requirement $<
	@touch $@

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
