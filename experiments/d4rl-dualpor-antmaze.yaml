# Dual POR's Table 1: 30 cells of 5 seeds and 1M updates (RvS: 100,000).
output: runs/d4rl-dualpor-antmaze
seeds: [0, 1, 2, 3, 4]
methods:
  CQL: {config: cql, evaluation.deliver: last}
  RvS: {config: rvs, evaluation.deliver: last}
  IQL: {config: iql, evaluation.deliver: last}
  POR: {config: por, evaluation.deliver: last}
  Dual POR: dualpor
datasets:
  umaze: d4rl:antmaze-umaze-v2
  umaze-diverse: d4rl:antmaze-umaze-diverse-v2
  medium-play: d4rl:antmaze-medium-play-v2
  medium-diverse: d4rl:antmaze-medium-diverse-v2
  large-play: d4rl:antmaze-large-play-v2
  large-diverse: d4rl:antmaze-large-diverse-v2
