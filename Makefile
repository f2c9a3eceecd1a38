# Without a sourced ROS 2, these targets bring their own, as wheels in a virtual environment.

PYTHON ?= python3
VENV ?= .venv
WHEELS ?= kilted
WORKSPACE ?= .
CONSTRAINTS ?=

SHELL := bash
.SHELLFLAGS := -e -o pipefail -c
.PHONY: help demo test lint pytest build bench clean

ACTIVATE := source $(VENV)/bin/activate
PIP := $(VENV)/bin/python -m pip install --quiet $(addprefix -c ,$(CONSTRAINTS))
ifdef ROS_DISTRO
  VENV_OPTIONS := --system-site-packages
  # The system's numpy stays, since ROS packages such as cv_bridge are compiled against it.
  ROS_REQUIREMENTS = numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')
else
  ROS_REQUIREMENTS := -r requirements/$(WHEELS).txt
  ACTIVATE += && export AMENT_PREFIX_PATH=$$VIRTUAL_ENV
  # They have the names and fields of ROS packages for which there are no wheels.
  STAND_INS := test/nodes/stand_ins
endif
COLCON = $(ACTIVATE) && python -m colcon --log-base $(WORKSPACE)/log build \
  --build-base $(WORKSPACE)/build --install-base $(WORKSPACE)/install
IN_WORKSPACE := $(ACTIVATE) && source $(WORKSPACE)/install/local_setup.bash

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

pytest: build $(VENV)/.test
	$(if $(STAND_INS),$(COLCON) --paths $(STAND_INS)/*)
	$(IN_WORKSPACE) && python -m pytest $(PYTEST_ARGS)

build: $(VENV)/.runtime ## Build the ROS package into install/
	$(COLCON) --paths . --symlink-install

bench: build $(VENV)/.bench ## Print the benchmark tables; BENCH=NAME picks, BENCH_ARGS=--quick hurries
	$(IN_WORKSPACE) && for name in $(BENCH); do python -m benchmarks.$$name $(BENCH_ARGS); done

BENCH ?= $(basename $(notdir $(shell grep -l '__main__' benchmarks/*.py)))

clean: ## Remove what the other targets made
	rm -rf .venv .venv-oldest build install log out

$(VENV)/.runtime: requirements/runtime.txt requirements/build.txt requirements/$(WHEELS).txt
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)
	$(PIP) $(ROS_REQUIREMENTS) -r $<
	touch $@

$(VENV)/.%: requirements/%.txt $(VENV)/.runtime
	$(PIP) $(ROS_REQUIREMENTS) -r $<
	touch $@
