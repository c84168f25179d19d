# Dual POR's main claim, with the published settings, on an ant as rough as D4RL's.
output: runs/dualpor-claim
seeds: [0, 1, 2]
settings:
  updates: 400000
  evaluation: {count: 8, episodes: 10, deliver: last}
methods:
  IQL: iql
  Dual POR: {config: dualpor, trainer.callbacks: null}
  POR: por
datasets:
  medium-rough: bundled:antmaze-medium-rough
