# POR as its authors ran it, but for the size of the run and of the execute policy on bundled data.
updates: 40000
model:
  class_path: cuorl_lightning.algorithms.POR
data:
  source: bundled:antmaze-umaze
for_task:
  d4rl:
    updates: 1000000
    model.init_args: {execute_hidden: [1024, 1024]}
  antmaze:
    data: {normalise_observations: false, reward_scale: 1.0, reward_shift: -1}
  antmaze-medium | antmaze-large:
    model.init_args: {policy_rate: 1.0e-4}
  locomotion:
    model.init_args: {expectile: 0.5, alpha: 3.0, layer_norm: true}
    data: {normalise_observations: false, reward_scale: return_range}
  hopper:
    model.init_args: {expectile: 0.7, guide_objective: value, value_weight: 50.0, layer_norm: false}
  hopper medium-expert:
    model.init_args: {value_weight: 5.0, layer_norm: true}
