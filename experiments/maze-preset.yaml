# The default preset as it is, on calm and on rough ants, with imitation as the control.
output: runs/maze-preset
seeds: [0, 1, 2]
methods:
  Ours: {config: dualpor_antmaze, evaluation.play_off: 0}
  BC: {config: bc, updates: 20000, evaluation: {count: 1, episodes: 1, final_episodes: 30}, datasets: [large-play]}
datasets:
  medium-rough: bundled:antmaze-medium-rough
  large-rough: bundled:antmaze-large-rough
  large-play: bundled:antmaze-large-play
