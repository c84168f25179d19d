# Stitching on the bundled mazes, at a size for two CPU cores. For a GPU, add --set '{updates: 1000000}'.
output: runs/mazes
seeds: [0, 1, 2]
settings:
  updates: 40000
  evaluation: {count: 2, episodes: 10, deliver: last}
methods:
  Ours:  # runs to the end, so that rescore.py can try the stopping rules on its curves
    config: dualpor_antmaze
    trainer.callbacks: [{class_path: cuorl_lightning.callbacks.KeepPolicies}]
    evaluation.count: 20
  Ours, printed guides:
    config: dualpor_antmaze
    trainer.callbacks: null
    model: {mixture: false, eta: 0.7}
    datasets: &diverse [medium, large]
  POR: por
  Dual POR: {config: por, model: DualPOR, datasets: *diverse}
  IQL: {config: iql, datasets: *diverse}
  BC: {config: bc, datasets: *diverse}
  RvS: {config: rvs, model.hidden: [256, 256], datasets: *diverse}
  ReBRAC: {config: rebrac, datasets: *diverse}
datasets:
  medium: bundled:antmaze-medium-diverse
  large: bundled:antmaze-large-diverse
  medium-play: bundled:antmaze-medium-play
  large-play: bundled:antmaze-large-play
