# Do TD3+BC and IQL reach their published scores with more updates? One more seed, on the datasets of baselines.yaml.
output: runs/baselines-long
seeds: [3]
settings:
  updates: 300000
  evaluation: {count: 20, episodes: 10, final_episodes: 30, deliver: last}
methods:
  TD3+BC: td3bc
  IQL: iql
datasets:
  hopper: {data.source: datasets/hopper-medium-full.hdf5, data.env: cuorl/Hopper-v2}
  walker2d: {data.source: datasets/walker2d-medium-full.hdf5, data.env: cuorl/Walker2d-v2}
