# CUORL's Table 1: 36 cells of 5 seeds and 1M updates. First, for HalfCheetah, Hopper and Walker2d:
#   cuorl collect cuorl/Hopper-v2 --steps 1000000 --hidden "[256,256]" --output datasets/sac-hopper
output: runs/cuorl-table1
seeds: [0, 1, 2, 3, 4]
settings:
  updates: 1000000
  evaluation.deliver: last
methods:
  TD3+BC: {config: td3bc}
  TD3+BC + Algorithm 1: {config: td3bc, data.curriculum: Selection, datasets: &full [halfcheetah-full, hopper-full, walker2d-full]}
  TD3+BC + Algorithm 2: {config: td3bc, data.curriculum: Weighting, datasets: *full}
  TD3+BC + CUORL: {config: cuorl_td3bc, datasets: *full}
  CQL: {config: cql}
  CQL + Algorithm 1: {config: cql, data.curriculum: Selection, datasets: *full}
  CQL + Algorithm 2: {config: cql, data.curriculum: Weighting, datasets: *full}
  CQL + CUORL: {config: cuorl_cql, datasets: *full}
datasets:
  halfcheetah-second-half: datasets/sac-halfcheetah/second-half
  halfcheetah-full: datasets/sac-halfcheetah/full
  halfcheetah-filtered: datasets/sac-halfcheetah/filtered
  hopper-second-half: datasets/sac-hopper/second-half
  hopper-full: datasets/sac-hopper/full
  hopper-filtered: datasets/sac-hopper/filtered
  walker2d-second-half: datasets/sac-walker2d/second-half
  walker2d-full: datasets/sac-walker2d/full
  walker2d-filtered: datasets/sac-walker2d/filtered
