# CQL with the settings that reproduce its published scores. The default data is that of cuorl_cql.yaml.
updates: 20000
model:
  class_path: cuorl_lightning.algorithms.CQL
data:
  source: [bundled:hopper-expert, bundled:hopper-random]
for_task:
  d4rl:
    updates: 1000000
  locomotion:
    data: {reward_scale: 1.0}
  bundled hopper:  # sized for two CPU cores
    model.init_args: {critic_hidden: [128, 128], samples: 2, actor_rate: 1.0e-3, critic_rate: 1.0e-3}
  antmaze:
    model.init_args:
      critic_hidden: [256, 256, 256, 256, 256]
      conservatism: 5.0
      lagrange_gap: 0.8
      lowest_gap: -200.0
      max_backup: true
      actor_rate: 1.0e-4
    data: {normalise_observations: false, reward_scale: 10.0, reward_shift: -5}
  discrete:  # ours
    updates: 8000
    model.init_args:
      critic_hidden: [64, 64]
      layer_norm: true
      horizon: 3
      conservatism: 0.5
      outlier_error: 1.0
      polyak: 0.02
      critic_rate: 1.0e-3
  discrete process:
    model.init_args: {horizon: 4, discount: 0.95, conservatism: 0.04}
