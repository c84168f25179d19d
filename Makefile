PYTHON ?= python$(file < .python-version)
BIN := .venv/bin

.PHONY: install train test lint wheel gpu benchmark mixes hard-mixes baselines

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps ogbench dm_control
	touch $@

install: .venv/installed

train: install
	$(BIN)/python -m cuorl_lightning fit --config conf/dualpor_antmaze.yaml

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

wheel:
	PYTHON=$(PYTHON) .ci/wheel

# d3rlpy pins an old Gymnasium, so it gets an environment of its own.
.venv-d3rlpy/installed:
	$(PYTHON) -m venv .venv-d3rlpy
	.venv-d3rlpy/bin/pip install --quiet $(shell grep '^torch==' constraints.txt) d3rlpy==2.8.1
	touch $@

.venv-jax/installed:
	$(PYTHON) -m venv .venv-jax
	.venv-jax/bin/pip install --quiet 'jax$(if $(shell command -v nvidia-smi),[cuda13])==0.12.2' flax==0.12.12 optax==0.2.9 h5py
	touch $@

benchmark: install .venv-jax/installed .venv-d3rlpy/installed
	$(BIN)/python -m speed.compare $(ARGS)

gpu: install .venv-jax/installed
	$(BIN)/pytest tests/test_gpu.py --numprocesses auto --dist worksteal
	$(BIN)/python -m speed.compare --device cuda --algorithms td3bc iql --batches 256 --seeds 1 32 --precisions auto \
		--peers jax --output results/speed-gpu.json

# Rolls out outside behaviour policies. MAKE_DATASET is the script that holds them; see docs/results.md.
MAKE_DATASET ?= ../shared/tools/make_dataset.py
ENV_hopper := Hopper
ENV_walker2d := Walker2d
ENV_halfcheetah := HalfCheetah
robot = $(word 1,$(subst -, ,$*))
quality = $(word 2,$(subst -, ,$*))
steps = $(if $(filter random,$(quality)),900000,$(if $(findstring -full,$*),1000000,$(if $(findstring -200k,$*),200000,100000)))

datasets/%.hdf5: | install
	mkdir -p datasets
	$(BIN)/python $(MAKE_DATASET) $(robot) $(quality) $@.partial --steps $(steps) \
		--env cuorl_lightning.envs:cuorl/$(ENV_$(robot))-v2
	mv $@.partial $@

mixes: $(foreach r,hopper walker2d,$(foreach q,expert medium random,datasets/$(r)-$(q).hdf5))
	$(BIN)/cuorl sweep experiments/mixes.yaml
	$(BIN)/cuorl sweep experiments/nearness.yaml
	$(BIN)/cuorl sweep experiments/cql-mix.yaml

datasets/%.npz: | install
	mkdir -p datasets
	$(BIN)/python experiments/make_mix.py $(MAKE_DATASET) $(robot) $(quality) $@

datasets/maze-%.npz: | install
	mkdir -p datasets
	$(BIN)/python -m experiments.ball_maze $* $@

datasets/%-sac/full: | install
	$(BIN)/cuorl collect cuorl/$(ENV_$*)-v2 --output $(@D) --steps 200000 --checkpoints 40

PARTS := expert.hdf5 medium-200k.hdf5 random.hdf5 pieces.npz handover.npz sac/full
hard-mixes: $(foreach r,hopper halfcheetah walker2d,$(addprefix datasets/$(r)-,$(PARTS))) \
		datasets/maze-sparse.npz datasets/maze-dense.npz
	$(BIN)/cuorl sweep experiments/hard-mixes.yaml $(ARGS)

baselines: $(foreach r,halfcheetah hopper walker2d,datasets/$(r)-medium-full.hdf5)
	$(BIN)/cuorl sweep experiments/baselines.yaml
	$(BIN)/cuorl sweep experiments/baselines-long.yaml
	$(BIN)/cuorl sweep experiments/locomotion.yaml
