# CQL with and without the curriculum, at a size that two CPU cores can run.
output: runs/cql-mix
seeds: [0, 1, 2]
settings:
  updates: 20000
  model: {critic_hidden: [128, 128], samples: 2, actor_rate: 1.0e-3, critic_rate: 1.0e-3}
  evaluation: {count: 10, episodes: 5, final_episodes: 20, play_off: 0}
methods:
  CQL: cql
  CQL + return floor: {config: cql, data.curriculum: ReturnFloor}
datasets:
  hopper-random90:
    data.source: [datasets/hopper-expert.hdf5, datasets/hopper-random.hdf5]
    data.env: cuorl/Hopper-v2
