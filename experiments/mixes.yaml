# Does adding poor data lower the score? `make mixes` makes the datasets and runs this.
output: runs/mixes
seeds: [0, 1, 2]
settings:
  updates: 50000
  evaluation: {count: 10, episodes: 5, final_episodes: 20, play_off: 0}
methods:
  Uniform: {config: td3bc}
  AW:
    config: td3bc
    data.curriculum: AdvantageWeighting
    datasets: [hopper-random50, hopper-random90, hopper-medium50, walker2d-random50, walker2d-random90, walker2d-medium50]
  Algorithm 1:
    config: td3bc
    data.curriculum: Selection
    datasets: &figures [walker2d-expert, walker2d-random50, walker2d-random90, walker2d-medium50]
  Algorithm 2: {config: td3bc, data.curriculum: Weighting, datasets: *figures}
  Algorithm 2, mild:
    config: td3bc
    data.curriculum: Weighting
    data.curriculum.sharpness: 1.0
    datasets: [walker2d-expert, walker2d-random90]
  Return floor: {config: td3bc, data.curriculum: ReturnFloor}
datasets:
  hopper-expert:
    data.source: datasets/hopper-expert.hdf5
    data.env: cuorl/Hopper-v2
  hopper-medium:
    data.source: datasets/hopper-medium.hdf5
    data.env: cuorl/Hopper-v2
  hopper-random50:
    data.source: [datasets/hopper-expert.hdf5, datasets/hopper-random.hdf5@100000]
    data.env: cuorl/Hopper-v2
  hopper-random90:
    data.source: [datasets/hopper-expert.hdf5, datasets/hopper-random.hdf5]
    data.env: cuorl/Hopper-v2
  hopper-medium50:
    data.source: [datasets/hopper-expert.hdf5, datasets/hopper-medium.hdf5]
    data.env: cuorl/Hopper-v2
  walker2d-expert:
    data.source: datasets/walker2d-expert.hdf5
    data.env: cuorl/Walker2d-v2
  walker2d-medium:
    data.source: datasets/walker2d-medium.hdf5
    data.env: cuorl/Walker2d-v2
  walker2d-random50:
    data.source: [datasets/walker2d-expert.hdf5, datasets/walker2d-random.hdf5@100000]
    data.env: cuorl/Walker2d-v2
  walker2d-random90:
    data.source: [datasets/walker2d-expert.hdf5, datasets/walker2d-random.hdf5]
    data.env: cuorl/Walker2d-v2
  walker2d-medium50:
    data.source: [datasets/walker2d-expert.hdf5, datasets/walker2d-medium.hdf5]
    data.env: cuorl/Walker2d-v2
