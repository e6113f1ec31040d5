PYTHON ?= python3
VENV ?= .venv
CLUSTER_WORKERS ?= 5
PROVIDER := tests/support/provider
CONSOLE := src/rota/api/console/built/index.html
NPM := $(shell command -v npm)
FLOWER := $(VENV)/flower
NVFLARE := $(VENV)/nvflare
export PATH := $(abspath $(VENV))/bin:$(PATH)
# UV, if given, is the uv program, which installs several times faster than pip.
install-into = $(if $(UV),$(UV) pip install --python $(1),$(1)/bin/pip install) --quiet

.PHONY: demo demo-federated demo-flower test test-local test-cluster test-fast lint bench install

demo: $(VENV)/.rota $(VENV)/.examples
	id=$$(rota run -d examples/digits/job.yaml) && rota logs -f $$id && rota wait $$id \
		&& rota download $$id demo-output

demo-federated: $(VENV)/.rota $(VENV)/.federated
	$(VENV)/bin/python examples/federated/demo.py

demo-flower: $(VENV)/.rota $(VENV)/.federated $(FLOWER)/.installed
	$(VENV)/bin/python examples/federated/demo.py examples/flower/job.yaml --venv $(FLOWER)

# CLUSTER, if given, is a command prefix under which the cluster's network can be reached.
test: test-local test-cluster

test-local: install
	$(VENV)/bin/pytest -n 2 -m "not cluster"

test-cluster: install
	$(CLUSTER) $(VENV)/bin/pytest -m "cluster and alone"; alone=$$?; \
		$(CLUSTER) $(VENV)/bin/pytest -n $(CLUSTER_WORKERS) --dist loadgroup -m "cluster and not alone" \
		&& exit $$alone

test-fast: $(VENV)/.dev
	$(VENV)/bin/pytest -n 2 -m "not slow and not cluster"

lint: $(VENV)/.dev $(if $(NPM),console/node_modules)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-logo
	$(if $(NPM),cd console && npm run --silent lint,@echo 'There is no npm, so the console is not checked.')

bench: install
	$(VENV)/bin/pip install --quiet hyperqueue 'ray[default]'
	$(VENV)/bin/python -m benchmarks.peers $(if $(SLURM),--slurm $(SLURM))
	$(VENV)/bin/python -m benchmarks.crowd
	$(VENV)/bin/python -m benchmarks.history --only '^(?!.*(param|Sort))'
	$(VENV)/bin/python -m benchmarks.history --only 'param|Sort' --jobs 100000
	$(VENV)/bin/python -m benchmarks.backlog
	$(VENV)/bin/python -m benchmarks.bulk
	$(VENV)/bin/python -m benchmarks.growth
	$(VENV)/bin/python -m benchmarks.flows
	$(VENV)/bin/python -m benchmarks.curves
	$(VENV)/bin/python -m benchmarks.inputs
	$(VENV)/bin/python -m benchmarks.files $(if $(BASELINE),--baseline $(BASELINE))
	$(VENV)/bin/python -m benchmarks.federated
	$(VENV)/bin/python -m benchmarks.proxy
	$(if $(NPM),$(VENV)/bin/python -m benchmarks.console)
	$(if $(NPM),$(VENV)/bin/python -m benchmarks.logs)
	$(if $(shell command -v kube-apiserver),unshare -rn sh -c 'ip link set lo up; $(VENV)/bin/python -m benchmarks.pods')
	$(if $(TRACES),$(VENV)/bin/python -m benchmarks.sharing $(TRACES))
	$(if $(TRACES),$(VENV)/bin/python -m benchmarks.scale $(TRACES))

# The console comes first, or pip would build it too.
install: $(if $(NPM),console/node_modules $(CONSOLE) $(PROVIDER)/node_modules) \
	$(VENV)/.dev $(VENV)/.examples $(VENV)/.stock $(FLOWER)/.installed $(NVFLARE)/.installed

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rota needs Python 3.11 or newer: run make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.rota: pyproject.toml | $(VENV)/pyvenv.cfg
	$(VENV)/bin/pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(VENV)/pyvenv.cfg
	$(call install-into,$(VENV)) --editable '.[all,dev]'
	@touch $@ $(VENV)/.rota

# Always pip, whose settings may lead to a CPU build of PyTorch in place of gigabytes of CUDA.
$(VENV)/.examples: examples/requirements.txt | $(VENV)/pyvenv.cfg
	$(VENV)/bin/pip install --quiet --requirement $<
	@touch $@

# PyTorch comes first, so that these take the build that is there.
$(VENV)/.stock: tests/support/stock_scripts/requirements.txt | $(VENV)/.examples
	$(call install-into,$(VENV)) --requirement $<
	@touch $@

$(VENV)/.federated: examples/federated/requirements.txt | $(VENV)/pyvenv.cfg
	$(VENV)/bin/pip install --quiet --requirement $<
	@touch $@

$(VENV)/%/.installed: examples/%/requirements.txt | $(VENV)/pyvenv.cfg
	$(VENV)/bin/python -m venv $(if $(UV),--without-pip) $(@D)
	$(call install-into,$(@D)) --requirement $<
	@touch $@

$(CONSOLE): $(filter-out %.d.ts,$(shell find console/* -name node_modules -prune -o -type f -print)) | console/node_modules
	cd console && npm run --silent build -- --logLevel warn

%/node_modules: %/package-lock.json
	cd $* && npm ci --silent --no-audit --no-fund --no-update-notifier --ignore-scripts
	@touch $@
