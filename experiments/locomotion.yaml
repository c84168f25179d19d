# Our default beside IQL, and the authors' POR with and without its wide execute policy. `make baselines` makes the data.
output: runs/locomotion
seeds: [0, 1, 2]
settings:
  updates: 60000
  evaluation: {count: 1, episodes: 1, final_episodes: 30, deliver: last}
methods:
  Grounded POR: {config: dualpor_antmaze, trainer.callbacks: null}
  POR: &por {config: por, updates: 20000, seeds: [0], datasets: [walker2d]}
  POR, wide: {<<: *por, model.execute_hidden: [1024, 1024]}
  IQL: iql
datasets:
  halfcheetah: {data.source: datasets/halfcheetah-medium-full.hdf5, data.env: cuorl/HalfCheetah-v2}
  hopper: {data.source: datasets/hopper-medium-full.hdf5, data.env: cuorl/Hopper-v2}
  walker2d: {data.source: datasets/walker2d-medium-full.hdf5, data.env: cuorl/Walker2d-v2}
