# CUORL's Table 2: 120 cells of 5 seeds and 1M updates.
output: runs/d4rl-cuorl-table2
seeds: [0, 1, 2, 3, 4]
settings:
  evaluation.deliver: last  # as the paper's baselines do
methods:
  TD3+BC: {config: td3bc}
  TD3+BC + Algorithm 1: {config: td3bc, data.curriculum: Selection}
  TD3+BC + Algorithm 2: {config: td3bc, data.curriculum: Weighting}
  TD3+BC + CUORL: {config: cuorl_td3bc}
  CQL: {config: cql}
  CQL + Algorithm 1: {config: cql, data.curriculum: Selection}
  CQL + Algorithm 2: {config: cql, data.curriculum: Weighting}
  CQL + CUORL: {config: cuorl_cql}
datasets:
  halfcheetah-random: d4rl:halfcheetah-random-v2
  halfcheetah-medium: d4rl:halfcheetah-medium-v2
  halfcheetah-medium-replay: d4rl:halfcheetah-medium-replay-v2
  halfcheetah-medium-expert: d4rl:halfcheetah-medium-expert-v2
  halfcheetah-expert: d4rl:halfcheetah-expert-v2
  hopper-random: d4rl:hopper-random-v2
  hopper-medium: d4rl:hopper-medium-v2
  hopper-medium-replay: d4rl:hopper-medium-replay-v2
  hopper-medium-expert: d4rl:hopper-medium-expert-v2
  hopper-expert: d4rl:hopper-expert-v2
  walker2d-random: d4rl:walker2d-random-v2
  walker2d-medium: d4rl:walker2d-medium-v2
  walker2d-medium-replay: d4rl:walker2d-medium-replay-v2
  walker2d-medium-expert: d4rl:walker2d-medium-expert-v2
  walker2d-expert: d4rl:walker2d-expert-v2
