# IQL with its published settings.
updates: 50000
model:
  class_path: cuorl_lightning.algorithms.IQL
data:
  source: bundled:hopper-medium
when_source:
  "d4rl:*":
    updates: 1000000
  "*hopper*|*walker2d*|*halfcheetah*":
    data: {reward_scale: return_range}
  "*antmaze-*|*Ant_maze_*":
    model.init_args: {expectile: 0.9, temperature: 10.0}
    data: {reward_shift: -1}
