# Are the baselines right? D4RL's medium datasets, regenerated from its own policies, at a size for two CPU cores.
# `make baselines` makes the datasets and runs this. The published scores had --set '{updates: 1000000}'.
output: runs/baselines
seeds: [0, 1, 2]
settings:
  updates: 60000
  evaluation: {count: 20, episodes: 5, final_episodes: 30, deliver: last}
  trainer.callbacks: [{class_path: cuorl_lightning.callbacks.KeepPolicies}]  # no stopping; rescore.py replays it
methods:
  TD3+BC: td3bc
  IQL: iql
  Dual POR: dualpor
datasets:
  halfcheetah: {data.source: datasets/halfcheetah-medium-full.hdf5, data.env: cuorl/HalfCheetah-v2}
  hopper: {data.source: datasets/hopper-medium-full.hdf5, data.env: cuorl/Hopper-v2}
  walker2d: {data.source: datasets/walker2d-medium-full.hdf5, data.env: cuorl/Walker2d-v2}
