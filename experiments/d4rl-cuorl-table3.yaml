# The half of CUORL's Table 3 that is not in Table 2: 36 cells of 5 seeds and 1M updates.
output: runs/d4rl-cuorl-table3
seeds: [0, 1, 2, 3, 4]
settings:
  evaluation.deliver: last  # as the paper's baselines do
methods:
  TD3+BC: {config: td3bc}
  Algorithm 1: {config: td3bc, data.curriculum: Selection}
  Algorithm 2: {config: td3bc, data.curriculum: Weighting}
  CUORL: {config: cuorl_td3bc}
datasets:
  halfcheetah-medium-replay+random: [d4rl:halfcheetah-medium-replay-v2, d4rl:halfcheetah-random-v2]
  halfcheetah-medium-expert+random: [d4rl:halfcheetah-medium-expert-v2, d4rl:halfcheetah-random-v2]
  halfcheetah-expert+random: [d4rl:halfcheetah-expert-v2, d4rl:halfcheetah-random-v2]
  hopper-medium-replay+random: [d4rl:hopper-medium-replay-v2, d4rl:hopper-random-v2]
  hopper-medium-expert+random: [d4rl:hopper-medium-expert-v2, d4rl:hopper-random-v2]
  hopper-expert+random: [d4rl:hopper-expert-v2, d4rl:hopper-random-v2]
  walker2d-medium-replay+random: [d4rl:walker2d-medium-replay-v2, d4rl:walker2d-random-v2]
  walker2d-medium-expert+random: [d4rl:walker2d-medium-expert-v2, d4rl:walker2d-random-v2]
  walker2d-expert+random: [d4rl:walker2d-expert-v2, d4rl:walker2d-random-v2]
