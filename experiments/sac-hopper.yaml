# CUORL's Table 1 for Hopper, at a size for two CPU cores; cuorl-table1.yaml is the whole table. First:
#   cuorl collect cuorl/Hopper-v2 --output datasets/sac-hopper
output: runs/sac-hopper
seeds: [0, 1, 2]
settings:
  updates: 50000
  evaluation: {count: 10, episodes: 5, final_episodes: 20, play_off: 0}
methods:
  Uniform: td3bc
  Algorithm 1: {config: td3bc, data.curriculum: Selection, datasets: [full]}
  Algorithm 2: {config: td3bc, data.curriculum: Weighting, datasets: [full]}
  Return floor: {config: td3bc, data.curriculum: ReturnFloor, datasets: [full]}
  CUORL: {config: cuorl_td3bc, datasets: [full]}
datasets:
  second-half: datasets/sac-hopper/second-half
  full: datasets/sac-hopper/full
  filtered: datasets/sac-hopper/filtered
