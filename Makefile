# Each target sets up what it needs in .venv.
PYTHON ?= python3
SEED ?= 0
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bisect-rocm-example
MACHINE := $(CACHE)/simulated-gfx1201
EXAMPLE_RELEASES := 6.0.2 6.1.0 6.3.3

.PHONY: demo test lint bench-verdicts bench-search bench-hunt bench-commits example

demo: .venv/.installed
	@$(BIN)/bisect-rocm demo $(ARGS)

# Without bytecode files, each worker and each command that a test starts would compile the package anew.
test: .venv/.installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy --strict bisect_rocm

bench-verdicts: .venv/.installed
	$(BIN)/python -m benchmarks.verdicts --seed $(SEED) $(ARGS)

bench-search: .venv/.installed-bench
	$(BIN)/python -m benchmarks.search --seed $(SEED) $(ARGS)

bench-hunt: .venv/.installed-dev
	$(BIN)/python -m benchmarks.hunt $(ARGS)

bench-commits: .venv/.installed
	$(BIN)/python -m benchmarks.commits --seed $(SEED) $(ARGS)

# A hunt on real ROCm, over the tests' simulated GPU. The three releases take about 1 GB.
example: .venv/.installed $(EXAMPLE_RELEASES:%=$(CACHE)/rocm-%.installed)
	@rm -rf "$(MACHINE)"
	@$(BIN)/python -m tests.rig.simulated_gpu "$(MACHINE)" gfx1201
	BISECT_ROCM_SYSROOT=$(MACHINE) $(BIN)/bisect-rocm run repro/hip_copy.py --good 6.3.3 --bad 6.0.2 \
		--source dir $(foreach release,$(EXAMPLE_RELEASES),--release $(release)=$(CACHE)/rocm-$(release)) \
		--runner host --env LD_PRELOAD=$(MACHINE)/driver.so $(ARGS)

$(CACHE)/rocm-%.installed:
	@command -v micromamba >/dev/null || { echo "The example needs micromamba on PATH, to fetch ROCm from conda-forge." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CACHE)/rocm-$* --override-channels --channel conda-forge hip-runtime-amd=$*
	@touch $@

# A venv that failed halfway has a python but no pip.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' || \
		{ echo "bisect-rocm needs Python 3.10 or later. Name one, as in: make PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -m venv .venv >/dev/null || \
		{ echo "Could not make a virtual environment. On Debian and Ubuntu: sudo apt install python3-venv" >&2; exit 1; }

.venv/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing bisect-rocm into .venv" >&2
	@$(PIP) --editable .
	@touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	@echo "Installing bisect-rocm and its $* tools into .venv" >&2
	@$(PIP) --editable '.[$*]'
	@touch $@ .venv/.installed
