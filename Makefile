# Every target sets up what it needs under .build/.
DEMO := .build/demo
DEV := .build/dev
ECOSYSTEM := .build/ecosystem
LITELLM := .build/litellm
NEWEST := .build/newest
HOSTS_PYTHON := .build/python3.9
VLLM := .build/vllm-0.36.0
OLD_VLLM := .build/vllm
PROGRAMS := .build/programs
BACKEND := backend
SCENARIO ?= default
# For test-fleet and test-versions: an expression of pytest's markers, such as "not slow".
MARKERS ?=
# Those that CI leaves out come first, as they are the likeliest to fail.
WITH_REAL_VLLM := agents rollout-cpu airgap multinode slurm tune upgrade default containers
WITH_STANDINS := maintenance fanout schedule rollout
SCENARIOS := $(if $(filter all,$(SCENARIO)),$(WITH_REAL_VLLM) $(WITH_STANDINS),$(SCENARIO))

# uv installs no bytecode, so with this set, every start of Ansible and vLLM would compile them anew.
unexport PYTHONDONTWRITEBYTECODE

# Pythons that have pytest and vLLM: 0.36.0, and 0.24.0. Name your own to save a download of 9 GB each.
VLLM_PYTHON ?= $(CURDIR)/$(VLLM)/bin/python
OLD_VLLM_PYTHON ?= $(CURDIR)/$(OLD_VLLM)/bin/python
NEEDS_VLLM := $(if $(filter file,$(origin VLLM_PYTHON)),$(VLLM)/ready)
NEEDS_VLLM += $(if $(filter file,$(origin OLD_VLLM_PYTHON)),$(OLD_VLLM)/ready)
export VLLM_PYTHON OLD_VLLM_PYTHON
IN_DEV := PATH="$(CURDIR)/$(DEV)/bin:$$PATH:$(CURDIR)/$(PROGRAMS)/bin"
IN_LAB := $(IN_DEV) PYTEST_ADDOPTS="-m '$(MARKERS)'"
LOCK := uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate --python-version

.PHONY: demo demo-stop test lint test-collection test-backend test-backend-new test-backend-old test-fleet test-gpu docs
.PHONY: test-litellm bench-kernels bench-slice bench-sharding bench-memory bench-mtp
.PHONY: bench-agents bench-diagnose bench-fanout bench-restart bench-scale test-slow test-guides test-package test-versions sanity fetch-fleet setup lock lock-runtimes

demo: $(DEMO)/ready
	$(DEMO)/bin/ansible-playbook -i inventories/demo site.yml $(ARGS)

demo-stop: $(DEMO)/ready
	$(DEMO)/bin/ansible-playbook -i inventories/demo playbooks/stop.yml $(ARGS)

# All that the targets without a GPU run from. With --jobs, the downloads overlap.
setup: $(DEV)/ready $(DEMO)/ready $(ECOSYSTEM)/ready $(NEWEST)/ready $(HOSTS_PYTHON)/ready $(PROGRAMS)/ready $(NEEDS_VLLM)

test: lint test-collection test-backend

lint: $(DEV)/ready
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	PYTHONPATH=. $(DEV)/bin/lint-imports --no-cache
	cd $(BACKEND) && "$(CURDIR)/$(DEV)/bin/mypy"
	$(IN_DEV) ANSIBLE_COLLECTIONS_PATH="$(CURDIR)/collections" ansible-lint --offline

test-collection: $(DEV)/ready $(PROGRAMS)/ready $(NEEDS_VLLM)
	$(IN_DEV) pytest --numprocesses=auto --dist=loadfile $(ARGS)

test-backend: $(NEEDS_VLLM)
	$(MAKE) --jobs=2 --output-sync test-backend-new test-backend-old

test-backend-new:
	cd $(BACKEND) && "$(VLLM_PYTHON)" -m pytest tests/cpu

test-backend-old:
	cd $(BACKEND) && "$(OLD_VLLM_PYTHON)" -m pytest tests/cpu

test-slow: $(DEV)/ready $(LITELLM)/ready $(PROGRAMS)/ready $(NEEDS_VLLM)
	$(IN_DEV) pytest tests/slow --ignore=tests/slow/guides

# The rest of tests/slow, which needs the lab.
test-guides: $(DEV)/ready
	$(IN_DEV) PYTEST_ADDOPTS="$(ARGS)" molecule/lab/run guides

# The part of test-slow that needs no vLLM.
test-litellm: $(DEV)/ready $(LITELLM)/ready $(PROGRAMS)/ready
	$(IN_DEV) pytest tests/slow/test_real_litellm.py $(ARGS)

test-package: $(ECOSYSTEM)/ready
	PATH="$(CURDIR)/$(ECOSYSTEM)/bin:$$PATH:$(CURDIR)/.build/uv/bin" pytest --confcutdir=tests/package tests/package $(ARGS)

# The other end of what is supported: the newest ansible-core, and modules on the oldest Python.
test-versions: $(NEWEST)/ready $(HOSTS_PYTHON)/ready $(PROGRAMS)/ready $(NEEDS_VLLM)
	PATH="$(CURDIR)/$(NEWEST)/bin:$$PATH:$(CURDIR)/$(PROGRAMS)/bin" HOST_PYTHON="$(CURDIR)/$(HOSTS_PYTHON)/bin/python3.9" \
	  pytest --numprocesses=auto --dist=loadfile -m '$(MARKERS)' $(ARGS)

sanity: $(DEV)/ready $(HOSTS_PYTHON)/ready
	PATH="$(CURDIR)/$(DEV)/bin:$(CURDIR)/$(HOSTS_PYTHON)/bin:$$PATH" tools/sanity.sh .build/sanity --python 3.9 $(ARGS)

test-fleet: $(DEV)/ready
ifeq ($(words $(SCENARIOS)),1)
	$(IN_LAB) molecule/lab/run $(SCENARIOS)
else
	$(IN_LAB) tools/scenarios.sh "$(filter-out $(WITH_STANDINS),$(SCENARIOS))" "$(filter $(WITH_STANDINS),$(SCENARIOS))"
endif

# Fill the lab's cache ahead of the tests.
fetch-fleet: $(DEV)/ready
	for scenario in $(SCENARIOS); do $(IN_DEV) molecule/lab/run $$scenario fetch || exit; done

test-gpu: $(DEV)/ready $(NEEDS_VLLM)
	cd $(BACKEND) && "$(VLLM_PYTHON)" -m pytest tests/gpu
	cd $(BACKEND) && "$(OLD_VLLM_PYTHON)" -m pytest tests/gpu
	$(IN_DEV) pytest -s tests/gpu

bench-kernels bench-slice bench-sharding bench-memory bench-mtp: bench-%: $(NEEDS_VLLM)
	"$(VLLM_PYTHON)" benchmarks/$*.py $(ARGS)

bench-diagnose: $(DEV)/ready
	$(DEV)/bin/python -m benchmarks.diagnose

bench-agents bench-fanout bench-restart bench-scale: bench-%: $(DEV)/ready
	$(IN_DEV) python benchmarks/$*.py $(ARGS)

docs: $(DEV)/ready
	$(DEV)/bin/python -m tools.variables
	$(DEV)/bin/python -m tools.defaults
	$(DEV)/bin/python -m tools.troubleshooting

lock:
	for name in demo dev ecosystem backend litellm; do $(LOCK) 3.11 -o requirements/$$name.txt requirements/$$name.in || exit; done
	$(LOCK) 3.9 -o requirements/uv.txt requirements/uv.in
	$(LOCK) 3.13 -o requirements/newest.txt requirements/newest.in
	$(LOCK) 3.11 -o roles/fleet_schedule/files/runner.txt requirements/runner.in

lock-runtimes:
	tools/lock.sh $(ARGS)

$(DEMO)/ready $(DEV)/ready $(ECOSYSTEM)/ready $(LITELLM)/ready: .build/%/ready: requirements/%.txt
	tools/venv.sh $(@D) $^

$(NEWEST)/ready: requirements/newest.txt .build/python3.13/ready
	VENV_PYTHON=.build/python3.13/bin/python3.13 tools/venv.sh $(@D) $<

$(HOSTS_PYTHON)/ready .build/python3.13/ready: .build/python%/ready: | $(DEV)/ready
	$(IN_DEV) tools/python.sh $* $(@D)

$(PROGRAMS)/ready: tools/programs.sh
	tools/programs.sh $(@D)

$(VLLM)/ready: requirements/backend.txt roles/vllm_runtime/files/locks/vllm-0.36.0.txt
	tools/venv.sh $(@D) $^

$(OLD_VLLM)/ready: requirements/backend.txt roles/vllm_runtime/files/locks/vllm-0.24.0.txt
	tools/venv.sh $(@D) $^
