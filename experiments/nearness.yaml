# What nearness adds to the return floor, on a mix in which lucky medium episodes pass the floor.
output: runs/nearness
seeds: [0, 1, 2]
settings:
  updates: 50000
  evaluation: {count: 10, episodes: 5, final_episodes: 20, play_off: 0}
methods:
  Floor only: {config: td3bc, data.curriculum: ReturnFloor, data.curriculum.reach: 0}
  Return floor: {config: td3bc, data.curriculum: ReturnFloor}
datasets:
  walker2d-three:
    data.source: [datasets/walker2d-expert.hdf5@20000, datasets/walker2d-medium.hdf5, datasets/walker2d-random.hdf5@100000]
    data.env: cuorl/Walker2d-v2
