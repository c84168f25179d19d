# Dual POR's idea for any goal in a maze. The data needs no rewards.
# The bundled maze needs the `ogbench` extra. For OGBench's own file: --data.source ogbench:pointmaze-large-navigate
updates: 45000
model:
  class_path: cuorl_lightning.algorithms.CompassPOR
data:
  source: bundled:pointmaze-large-navigate
evaluation: {count: 3, episodes: 5, final_episodes: 250, deliver: last}
