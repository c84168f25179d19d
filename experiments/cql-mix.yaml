# CQL with and without the curriculum, at a size that two CPU cores can run.
output: runs/cql-mix
seeds: [0]
settings:
  updates: 10000
  model: {critic_hidden: [128, 128], actor_rate: 3.0e-4}
  evaluation: {count: 10, episodes: 5, final_episodes: 20}
methods:
  CQL: cql
  CQL + CUORL: cuorl_cql
datasets:
  hopper-random90:
    data.source: [datasets/hopper-expert.hdf5, datasets/hopper-random.hdf5]
    data.env: cuorl/Hopper-v2
