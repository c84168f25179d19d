# Does bf16 cost any score? These are the fp32 twins of a cell of mixes.yaml and two of mazes.yaml.
output: runs/precision
seeds: [0, 1, 2]
settings:
  model.precision: fp32
methods:
  TD3+BC:
    config: td3bc
    evaluation: {count: 10, episodes: 5, final_episodes: 20}
    datasets: [walker2d-medium]
  Dual POR:
    config: dualpor_antmaze
    trainer.callbacks: null
    evaluation: {count: 2, episodes: 10, deliver: last}
    datasets: [medium, large]
datasets:
  walker2d-medium: {data.source: datasets/walker2d-medium.hdf5, data.env: cuorl/Walker2d-v2}
  medium: bundled:antmaze-medium-diverse
  large: bundled:antmaze-large-diverse
