# POR as its authors ran it, but for the size of the run and of the execute policy on bundled data.
updates: 40000
model:
  class_path: cuorl_lightning.algorithms.POR
data:
  source: bundled:antmaze-umaze
when_source:
  "d4rl:*":
    updates: 1000000
    model.init_args: {execute_hidden: [1024, 1024]}
  "*antmaze-*|*Ant_maze_*":
    data: {normalise_observations: false, reward_shift: -1}
  "*antmaze-medium-*|*antmaze-large-*|*antmaze-umaze-diverse*":
    model.init_args: {policy_rate: 1.0e-4}
  "*hopper*|*walker2d*|*halfcheetah*":
    model.init_args: {expectile: 0.5, alpha: 3.0, layer_norm: true}
    data: {normalise_observations: false, reward_scale: return_range}
  "*hopper*":
    model.init_args: {expectile: 0.7, alpha: 50.0, layer_norm: false, guide_objective: value}
  "*hopper-medium-expert*":
    model.init_args: {alpha: 5.0}
