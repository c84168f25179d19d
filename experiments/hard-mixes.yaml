# Mixes that returns cannot sort, and their sources alone. `make hard-mixes` makes the data and runs this.
output: runs/hard-mixes
seeds: [0, 1, 2]
settings:
  updates: 50000
  evaluation: {count: 1, episodes: 1, final_episodes: 20, deliver: last}
methods:
  CUORL:
    config: cuorl_td3bc
    datasets: &mixes [maze-sparse, maze-dense,
      hopper-random90, hopper-few, hopper-pieces, hopper-handover, hopper-sac,
      walker2d-random90, walker2d-few, walker2d-pieces, walker2d-handover, walker2d-sac,
      halfcheetah-random90, halfcheetah-few, halfcheetah-pieces, halfcheetah-handover, halfcheetah-sac]
  Uniform: td3bc
  AW: {config: td3bc, data.curriculum: AdvantageWeighting, datasets: *mixes}
  IQL: {config: iql, datasets: [hopper-pieces]}
  CUORL IQL: {config: iql, data.curriculum: CUORL, datasets: [hopper-pieces]}
  CQL:
    config: cql
    model: &small {critic_hidden: [128, 128], samples: 2, actor_rate: 1.0e-3, critic_rate: 1.0e-3}  # for a CPU
    datasets: [hopper-random90]
  CUORL CQL: {config: cuorl_cql, model: *small, datasets: [hopper-random90]}
datasets:
  hopper-random90:
    data: {source: [datasets/hopper-expert.hdf5, datasets/hopper-random.hdf5], env: cuorl/Hopper-v2}
  hopper-few:
    data: {source: [datasets/hopper-expert.hdf5@6000, datasets/hopper-medium-200k.hdf5], env: cuorl/Hopper-v2}
  hopper-pieces:
    data: {source: datasets/hopper-pieces.npz, env: cuorl/Hopper-v2}
  hopper-handover:
    data: {source: datasets/hopper-handover.npz, env: cuorl/Hopper-v2}
  hopper-sac:
    data: {source: datasets/hopper-sac/full, env: cuorl/Hopper-v2}
  hopper-expert:
    data: {source: datasets/hopper-expert.hdf5, env: cuorl/Hopper-v2}
  hopper-medium:
    data: {source: datasets/hopper-medium-200k.hdf5, env: cuorl/Hopper-v2}
  hopper-few-expert:
    data: {source: datasets/hopper-expert.hdf5@6000, env: cuorl/Hopper-v2}
  hopper-handover-expert:
    data: {source: datasets/hopper-handover-expert.npz, env: cuorl/Hopper-v2}
  walker2d-random90:
    data: {source: [datasets/walker2d-expert.hdf5, datasets/walker2d-random.hdf5], env: cuorl/Walker2d-v2}
  walker2d-few:
    data: {source: [datasets/walker2d-expert.hdf5@6000, datasets/walker2d-medium-200k.hdf5], env: cuorl/Walker2d-v2}
  walker2d-pieces:
    data: {source: datasets/walker2d-pieces.npz, env: cuorl/Walker2d-v2}
  walker2d-handover:
    data: {source: datasets/walker2d-handover.npz, env: cuorl/Walker2d-v2}
  walker2d-sac:
    data: {source: datasets/walker2d-sac/full, env: cuorl/Walker2d-v2}
  walker2d-expert:
    data: {source: datasets/walker2d-expert.hdf5, env: cuorl/Walker2d-v2}
  walker2d-medium:
    data: {source: datasets/walker2d-medium-200k.hdf5, env: cuorl/Walker2d-v2}
  walker2d-few-expert:
    data: {source: datasets/walker2d-expert.hdf5@6000, env: cuorl/Walker2d-v2}
  walker2d-handover-expert:
    data: {source: datasets/walker2d-handover-expert.npz, env: cuorl/Walker2d-v2}
  halfcheetah-random90:
    data: {source: [datasets/halfcheetah-expert.hdf5, datasets/halfcheetah-random.hdf5], env: cuorl/HalfCheetah-v2}
  halfcheetah-few:
    data: {source: [datasets/halfcheetah-expert.hdf5@10000, datasets/halfcheetah-medium-200k.hdf5], env: cuorl/HalfCheetah-v2}
  halfcheetah-pieces:
    data: {source: datasets/halfcheetah-pieces.npz, env: cuorl/HalfCheetah-v2}
  halfcheetah-handover:
    data: {source: datasets/halfcheetah-handover.npz, env: cuorl/HalfCheetah-v2}
  halfcheetah-sac:
    data: {source: datasets/halfcheetah-sac/full, env: cuorl/HalfCheetah-v2}
  halfcheetah-expert:
    data: {source: datasets/halfcheetah-expert.hdf5, env: cuorl/HalfCheetah-v2}
  halfcheetah-medium:
    data: {source: datasets/halfcheetah-medium-200k.hdf5, env: cuorl/HalfCheetah-v2}
  halfcheetah-few-expert:
    data: {source: datasets/halfcheetah-expert.hdf5@10000, env: cuorl/HalfCheetah-v2}
  halfcheetah-handover-expert:
    data: {source: datasets/halfcheetah-handover-expert.npz, env: cuorl/HalfCheetah-v2}
  maze-sparse:
    data: {source: datasets/maze-sparse.npz, env: 'experiments.ball_maze:Ball-sparse-v0'}
  maze-dense:
    data: {source: datasets/maze-dense.npz, env: 'experiments.ball_maze:Ball-dense-v0'}
