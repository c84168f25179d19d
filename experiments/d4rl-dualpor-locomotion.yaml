# Dual POR's locomotion average: 18 cells of 5 seeds and 1M updates.
output: runs/d4rl-dualpor-locomotion
seeds: [0, 1, 2, 3, 4]
methods:
  POR: {config: por, evaluation.deliver: last}
  Dual POR: dualpor
datasets:
  halfcheetah-medium: d4rl:halfcheetah-medium-v2
  halfcheetah-medium-replay: d4rl:halfcheetah-medium-replay-v2
  halfcheetah-medium-expert: d4rl:halfcheetah-medium-expert-v2
  hopper-medium: d4rl:hopper-medium-v2
  hopper-medium-replay: d4rl:hopper-medium-replay-v2
  hopper-medium-expert: d4rl:hopper-medium-expert-v2
  walker2d-medium: d4rl:walker2d-medium-v2
  walker2d-medium-replay: d4rl:walker2d-medium-replay-v2
  walker2d-medium-expert: d4rl:walker2d-medium-expert-v2
