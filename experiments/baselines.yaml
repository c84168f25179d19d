# Are the baselines right? D4RL's medium datasets, regenerated from its own policies:
#   make datasets/{halfcheetah,hopper,walker2d}-medium-full.hdf5
output: runs/baselines
seeds: [0, 1, 2]
settings:
  updates: 1000000
  evaluation.deliver: last
methods:
  TD3+BC: td3bc
  IQL: iql
  Dual POR: {config: dualpor_antmaze, trainer.callbacks: null}
datasets:
  halfcheetah: {data.source: datasets/halfcheetah-medium-full.hdf5, data.env: cuorl/HalfCheetah-v2}
  hopper: {data.source: datasets/hopper-medium-full.hdf5, data.env: cuorl/Hopper-v2}
  walker2d: {data.source: datasets/walker2d-medium-full.hdf5, data.env: cuorl/Walker2d-v2}
