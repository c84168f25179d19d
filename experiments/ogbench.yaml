# OGBench's point mazes, on data that is made again by its authors' recipe. Needs the `ogbench` extra.
output: runs/ogbench
seeds: [0, 1, 2]
methods:
  Compass POR: dualpor_goals
datasets:
  giant-stitch: bundled:pointmaze-giant-stitch
  giant-navigate: bundled:pointmaze-giant-navigate
  large-navigate: bundled:pointmaze-large-navigate
  large-stitch: bundled:pointmaze-large-stitch
  teleport-navigate: bundled:pointmaze-teleport-navigate
  teleport-stitch: bundled:pointmaze-teleport-stitch
  medium-navigate: bundled:pointmaze-medium-navigate
  medium-stitch: bundled:pointmaze-medium-stitch
