PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find native -name '*.cpp' -o -name '*.hpp')
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(shell find native -type f -not -name '*.pyc')
# The tests compile CUDA programs: with the machine's own nvcc, or else with the one from PyPI.
COMPILER := $(if $(shell command -v nvcc),,--group compiler)
SYSTEM_PACKAGES := chromium clang-19 libomp-19-dev libtbb-dev
SYSTEM_PACKAGES += clinfo libclblast-dev libclc-19 ocl-icd-opencl-dev
APT := $(if $(filter 0,$(shell id -u)),,sudo) apt-get --yes --quiet --no-install-recommends
ensure = dpkg -s $(1) >/dev/null 2>&1 || { $(APT) update && $(APT) install $(1); }

.PHONY: system-packages demo test test-slow test-clients test-numba test-piglit test-oclgrind test-gpu
.PHONY: test-viewer test-install fuzz
.PHONY: rehearse-gpu gpu-kit lint format benchmark install install-dev install-clients clean

demo: install
	$(BIN)/warplens demo

test: lint
	$(BIN)/pytest --numprocesses auto --dist worksteal

test-slow: install-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal -m slow

test-clients: install-clients
	$(BIN)/pytest --numprocesses auto --dist worksteal -m clients

test-viewer: install-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal -m 'not clients' tests/view

test-install: install-dev
	$(BIN)/pytest -m slow tests/test_install.py

fuzz: install-dev
	$(BIN)/python -m tests.fuzz

test-numba: install-dev
	$(BIN)/python -m tests.clients.numba_suite

test-piglit: install-dev
	@$(call ensure,pocl-opencl-icd)
	$(BIN)/python -m tests.opencl.piglit

test-oclgrind: install-dev
	@$(call ensure,oclgrind)
	$(BIN)/python -m tests.check.oclgrind

lint: install-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: install-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(NATIVE)

benchmark: install-clients
	$(BIN)/python -m benchmarks

test-gpu: install-dev
	tests/gpu/run

rehearse-gpu: install-dev
	tests/gpu/run --rehearse

gpu-kit:
	tests/gpu/pack

install: .venv/installed
	@$(BIN)/python -m compileall -q src

install-dev: install .venv/installed-dev system-packages

install-clients: install-dev .venv/installed-clients
	@$(call ensure,gcc-offload-nvptx)

# The tests profile programs that use OpenCL, oneTBB and both compilers' OpenMP, and drive a browser.
system-packages:
	@$(call ensure,$(SYSTEM_PACKAGES))

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'

.venv/installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | .venv/installed
	$(BIN)/python -m pip install --quiet --group dev $(COMPILER)
	touch $@

# PyTorch goes first, as its CUDA build pins another Triton. Either of its builds will do.
.venv/installed-clients: pyproject.toml | .venv/installed-dev
	$(BIN)/python -m pip install --quiet --group torch
	$(BIN)/python -m pip install --quiet --group triton
	touch $@

clean:
	rm -rf .venv build dist
