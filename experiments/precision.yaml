# Does bf16 cost any score? These are the fp32 twins of cells of mixes.yaml, mazes.yaml and baselines.yaml.
output: runs/precision
seeds: [0, 1, 2]
settings:
  model.precision: fp32
methods:
  TD3+BC:
    config: td3bc
    evaluation: {count: 10, episodes: 5, final_episodes: 20, play_off: 0}
    datasets: [walker2d-medium]
  Dual POR:
    config: experiments/hand-set/maze.yaml
    trainer.callbacks: null
    evaluation: {count: 2, episodes: 10, deliver: last}
    datasets: [medium, large]
  Dual POR, locomotion:
    config: dualpor
    trainer.callbacks: null
    updates: 60000
    evaluation: &baselines {count: 20, episodes: 5, final_episodes: 30, deliver: last}
    datasets: [walker2d]
  IQL: {config: iql, updates: 60000, evaluation: *baselines, datasets: [hopper]}
datasets:
  walker2d-medium: {data.source: datasets/walker2d-medium.hdf5, data.env: cuorl/Walker2d-v2}
  medium: bundled:antmaze-medium-diverse
  large: bundled:antmaze-large-diverse
  hopper: {data.source: datasets/hopper-medium-full.hdf5, data.env: cuorl/Hopper-v2}
  walker2d: {data.source: datasets/walker2d-medium-full.hdf5, data.env: cuorl/Walker2d-v2}
