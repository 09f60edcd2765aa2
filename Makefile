# Each target installs what it needs into .venv. Pass options with ARGS, as in: make run ARGS="--port 8000"

PYTHON_VERSION := $(shell tr -d '[:space:]' < .python-version)
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
UV ?= $(BIN)/uv
COMPILE = $(UV) pip compile --quiet --generate-hashes --no-header --no-annotate $(ARGS)

# Packages are installed without bytecode. Unless it may be cached, each new process compiles them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-build test-cluster test-cluster-slow lint openapi bench lock

# exec, so that a signal that make forwards reaches the runner and not a shell.
run: .venv/installed-local
	@exec $(BIN)/python -m threadkeep.cli.main dev $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest -m "not slow" -n 2 --dist loadfile $(ARGS)

test-slow: .venv/installed-dev
	$(BIN)/python -m pytest -m slow $(ARGS)

test-build: .venv/installed-dev
	$(BIN)/python -m pytest -m build $(ARGS)

# tests/cluster, and the model, deletion, erasure and key tests, under each replication type.
CLUSTER_TESTS := tests/cluster tests/test_model.py tests/functions -k "cluster or model or delet or destroy or eras or key"

test-cluster: .venv/installed-dev
	$(BIN)/python -m pytest $(CLUSTER_TESTS) -m "not slow" --nodes 2 --replication segment $(ARGS)
	$(BIN)/python -m pytest $(CLUSTER_TESTS) -m "not slow" --nodes 2 --replication document $(ARGS)

test-cluster-slow: .venv/installed-dev
	$(BIN)/python -m pytest $(CLUSTER_TESTS) --nodes 3 --replication segment $(ARGS)
	$(BIN)/python -m pytest $(CLUSTER_TESTS) --nodes 3 --replication document $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/cfn-lint template.yaml

openapi: .venv/installed-dev
	$(BIN)/python -m scripts.generate_openapi

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# Follows pyproject.toml and keeps the versions that still fit; ARGS=--upgrade takes the newest.
# The layer omits the gRPC packages, which opensearch-py requires and never imports.
lock: $(if $(filter $(BIN)/uv,$(UV)),.venv/installed-dev)
	$(COMPILE) pyproject.toml --all-extras --group build --group dev \
		--universal --python-version $(PYTHON_VERSION) -o requirements/dev.txt
	$(COMPILE) pyproject.toml --extra local --group build -c requirements/dev.txt \
		--universal --python-version $(PYTHON_VERSION) -o requirements/local.txt
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; print(*project["optional-dependencies"]["server"], sep="\n")' \
		| $(COMPILE) - -c requirements/dev.txt --python-version $(PYTHON_VERSION) --python-platform aarch64-manylinux_2_34 \
		--no-emit-package grpcio --no-emit-package protobuf --no-emit-package opensearch-protobufs \
		-o layers/core/requirements.txt

.venv/installed-%: requirements/%.txt pyproject.toml .venv/pyvenv.cfg
	@echo "Installing the packages of $< into .venv"
	$(PIP) install --require-hashes --no-deps --no-compile -r $<
	$(PIP) install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

# A .venv of another Python version, or one whose Python was removed, is recreated.
VENV_VERSION := $(shell $(BIN)/python -c 'import pip, sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)
.venv/pyvenv.cfg: $(if $(filter $(PYTHON_VERSION),$(VENV_VERSION)),,FORCE)
	python=$$(sh scripts/find_python.sh) && "$$python" -m venv --clear .venv

FORCE:
