# IQL with its published settings.
updates: 50000
model:
  class_path: cuorl_lightning.algorithms.IQL
data:
  source: bundled:hopper-medium
for_task:
  d4rl:
    updates: 1000000
  locomotion:
    data: {reward_scale: return_range}
  antmaze:
    model.init_args: {expectile: 0.9, temperature: 10.0}
    data: {reward_scale: 1.0, reward_shift: -1}
  discrete:  # ours
    updates: 8000
    model.init_args: {hidden: [64, 64], polyak: 0.02, rate: 1.0e-3, temperature: 10.0}
  discrete process:
    model.init_args: {horizon: 4, discount: 0.95, expectile: 0.8}
