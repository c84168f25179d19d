# Stitching on the bundled mazes, at a size for two CPU cores. For a GPU, add --set '{updates: 1000000}'.
output: runs/mazes
seeds: [0, 1, 2]
settings:
  updates: 40000
  evaluation: {count: 2, episodes: 10, deliver: last}
methods:
  Ours:  # runs to the end, so that rescore.py can try the stopping rules on its curves
    config: experiments/hand-set/maze.yaml
    trainer.callbacks: [{class_path: cuorl_lightning.callbacks.KeepPolicies}]
    evaluation.count: 20
  Ours, printed guides: {config: experiments/hand-set/maze.yaml, trainer.callbacks: null, model: {mixture: false, eta: 0.7}}
  POR: por
  Dual POR: {config: por, model: DualPOR}
  IQL: iql
  BC: bc
  RvS: {config: rvs, model.hidden: [256, 256]}
  ReBRAC: rebrac
datasets:
  medium: bundled:antmaze-medium-diverse
  large: bundled:antmaze-large-diverse
