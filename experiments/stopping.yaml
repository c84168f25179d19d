# Curves on which the stopping rules were not designed. Dual POR as in baselines.yaml, with other seeds.
# `make baselines` makes the datasets.
output: runs/stopping
seeds: [4, 5, 6]
settings:
  updates: 60000
  evaluation: {count: 20, episodes: 5, final_episodes: 30, deliver: last}
  trainer.callbacks: [{class_path: cuorl_lightning.callbacks.KeepPolicies}]
methods:
  Dual POR: dualpor
datasets:
  halfcheetah: {data.source: datasets/halfcheetah-medium-full.hdf5, data.env: cuorl/HalfCheetah-v2}
  hopper: {data.source: datasets/hopper-medium-full.hdf5, data.env: cuorl/Hopper-v2}
  walker2d: {data.source: datasets/walker2d-medium-full.hdf5, data.env: cuorl/Walker2d-v2}
  hopper-mix: [bundled:hopper-expert, bundled:hopper-medium]
