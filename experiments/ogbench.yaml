# OGBench's point mazes and cube, on data that is made again by its authors' recipe. Needs the `ogbench` extra.
output: runs/ogbench
seeds: [0, 1, 2]
methods:
  Compass POR:
    config: dualpor_goals
    datasets: [giant-stitch, giant-navigate, large-navigate, large-stitch, teleport-navigate, teleport-stitch,
      medium-navigate, medium-stitch]
  Hindsight POR: {config: dualpor_manipulation, datasets: [cube-single-play]}
  HIQL: {config: hiql, datasets: [large-navigate]}
  GCBC: {config: gcbc, datasets: [large-navigate, large-stitch]}
datasets:
  giant-stitch: bundled:pointmaze-giant-stitch
  giant-navigate: bundled:pointmaze-giant-navigate
  large-navigate: bundled:pointmaze-large-navigate
  large-stitch: bundled:pointmaze-large-stitch
  teleport-navigate: bundled:pointmaze-teleport-navigate
  teleport-stitch: bundled:pointmaze-teleport-stitch
  medium-navigate: bundled:pointmaze-medium-navigate
  medium-stitch: bundled:pointmaze-medium-stitch
  cube-single-play: bundled:cube-single-play@300000  # the first 300 of its 1,000 episodes
