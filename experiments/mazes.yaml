# Stitching on the bundled mazes, at a size for one GPU. Dual POR runs to the end, so its curves can test stopping rules.
output: runs/mazes
seeds: [0, 1, 2]
settings:
  updates: 300000
  evaluation.episodes: 40
methods:
  BC: bc
  RvS: rvs
  IQL: iql
  ReBRAC: rebrac
  POR: por
  Dual POR:
    config: dualpor_antmaze
    trainer.callbacks: null
    grid: {model.eta: [0.5, 0.7, 1.0]}
datasets:
  medium: bundled:antmaze-medium-diverse
  large: bundled:antmaze-large-diverse
