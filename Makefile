# Without a sourced ROS 2, these targets bring their own, as wheels in a virtual environment.

PYTHON ?= python3
VENV ?= .venv
WHEELS ?= kilted
WORKSPACE ?= .
CONSTRAINTS ?=
CMAKE_ARGS ?=
# The path of uv, to install with it instead of pip.
UV ?=
BENCHMARKS := $(basename $(notdir $(shell grep -l __main__ benchmarks/*.py)))

SHELL := bash
.SHELLFLAGS := -e -o pipefail -c
.SECONDARY:
.PHONY: help demo test lint pytest build stand-ins bench docs clean

# Without stored bytecode, each generator of messages and each node would spend seconds on imports.
export PYTHONDONTWRITEBYTECODE :=

ACTIVATE := source $(VENV)/bin/activate
NEW_VENV := $(PYTHON) -m venv
INSTALL := $(VENV)/bin/python -m pip install --no-compile
ifdef ROS_DISTRO
  NEW_VENV += --system-site-packages
  # The system's numpy stays, since ROS packages such as cv_bridge are compiled against it.
  ROS_REQUIREMENTS = numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')
else
  ROS_REQUIREMENTS := -r requirements/$(WHEELS).txt
  ACTIVATE += && export AMENT_PREFIX_PATH=$$VIRTUAL_ENV
  # They have the names and fields of ROS packages for which there are no wheels.
  STAND_INS := test/nodes/stand_ins
  JOIN := -DJOIN_TYPE_SUPPORTS=ON
  # Not with a sourced ROS, since uv ignores the system's packages.
  ifneq ($(UV),)
    NEW_VENV += --without-pip
    INSTALL := $(UV) pip install --python $(VENV)/bin/python
  endif
endif
PIP := $(INSTALL) --quiet $(addprefix -c ,$(CONSTRAINTS))
COLCON = $(ACTIVATE) && python -m colcon --log-base $(WORKSPACE)/log build \
  --build-base $(WORKSPACE)/build --install-base $(WORKSPACE)/install
IN_WORKSPACE := $(ACTIVATE) && source $(WORKSPACE)/install/local_setup.bash
# ROS's pytest plugins crash a current pytest. Checked fields refuse what Humble always refuses.
TEST_VARIABLES := PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 ROS_PYTHON_CHECK_FIELDS=1
PARALLEL ?= -p xdist.plugin -n 2 --dist loadgroup --no-loadscope-reorder

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-7s %s\n", $$1, $$2}' Makefile

demo: build ## Find a simulated robot's fault on live, isolated ROS 2; write out/demo.*
	@$(IN_WORKSPACE) && python -m rim_detector.nodes.demo out

test: lint pytest ## Check style, types and layers, build with colcon, and run all tests

lint: $(VENV)/.lint
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

pytest: build stand-ins $(VENV)/.test
	$(IN_WORKSPACE) && $(TEST_VARIABLES) python -m pytest $(PARALLEL) $(PYTEST_ARGS)

build: $(VENV)/.runtime ## Build the ROS package into install/
	$(COLCON) --paths . --symlink-install --cmake-args $(JOIN) $(CMAKE_ARGS)

stand-ins: $(VENV)/.runtime
	$(if $(STAND_INS),$(COLCON) --paths $(STAND_INS)/* --cmake-args $(JOIN) -DPYTHON_ONLY=ON)

bench: $(addprefix bench-,$(BENCHMARKS)) ## Print all benchmarks, or one: bench-NAME BENCH_ARGS=--quick

# One of the search's peers needs an old numpy, so they have an environment of their own.
bench-search bench-search_figures bench-table_kinds: bench-%: .venv-peers/.installed
	.venv-peers/bin/python -m benchmarks.$* $(BENCH_ARGS)

bench-%: build stand-ins $(VENV)/.bench
	$(IN_WORKSPACE) && python -m benchmarks.$* $(BENCH_ARGS)

docs: $(VENV)/.runtime ## Write docs/settings.md from the declarations
	$(VENV)/bin/python -m scripts.settings_page > docs/settings.md

clean: ## Remove what the other targets made
	rm -rf .venv .venv-oldest .venv-peers .venv-uv build install log out rim_detector/_kernels

$(VENV)/.runtime: requirements/runtime.txt requirements/build.txt requirements/$(WHEELS).txt
	$(NEW_VENV) $(VENV)
	$(PIP) $(ROS_REQUIREMENTS) -r $<
	touch $@

$(VENV)/.%: requirements/%.txt $(VENV)/.runtime
	$(PIP) $(ROS_REQUIREMENTS) -r $<
	touch $@

.venv-peers/.installed: requirements/peers.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile -r $<
	touch $@
