# Needs only make and Python 3.11 or later, with venv and pip. Each target sets up what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check -c constraints.txt
STUBS := clients/python/nextpoint_client/v1
SCHEMA := service/nextpoint/examples/spec.schema.json
export PATH := $(BIN):$(PATH)

.PHONY: demo test studies faults soak fuzz reproduce bench lint stubs constraints

demo: $(VENV)/.installed
	"$(BIN)/nextpoint" demo

test: $(VENV)/.installed-dev
	"$(BIN)/pytest" -n 2

studies: $(VENV)/.installed-dev
	"$(BIN)/pytest" tests -m study

faults: $(VENV)/.installed-dev
	"$(BIN)/python" -m tests.faults

soak: $(VENV)/.installed-dev
	"$(BIN)/python" -m tests.soak

fuzz: $(VENV)/.installed-dev
	$(INSTALL) -e '.[fuzz]'
	"$(BIN)/python" -m tests.fuzz

reproduce: $(VENV)/.installed-dev
	"$(BIN)/python" -m tests.reproduce

# A peer that does not install is reported from its recorded figures.
bench: $(VENV)/.installed-dev
	-$(INSTALL) -e '.[bench]'
	"$(BIN)/python" -m tests.benchmarks $(ARGS)

lint: $(VENV)/.installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	"$(BIN)/buf" lint proto
	"$(BIN)/hadolint" Dockerfile
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && proto/generate.sh "$$fresh" && \
	  { diff -r -x __pycache__ "$$fresh" $(STUBS) && python proto/spec_schema.py | diff - $(SCHEMA) || \
	    { echo 'Run `make stubs`.' >&2; exit 1; }; }
	clients/typescript/build.sh --check

stubs: $(VENV)/.installed-dev
	proto/generate.sh "$(abspath $(STUBS))"
	"$(BIN)/python" proto/spec_schema.py >$(SCHEMA)
	clients/typescript/build.sh

# Moves every pin to its newest release. Run `make stubs` afterwards.
constraints: $(VENV)/.installed-dev
	"$(BIN)/uv" pip compile pyproject.toml --extra dev --universal --python-version 3.11 --upgrade \
	  --no-annotate --custom-compile-command 'make constraints' --quiet -o constraints.txt

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	@echo "Installing nextpoint in $(VENV)"
	@$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	@echo "Installing nextpoint and its development tools in $(VENV)"
	@$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed
