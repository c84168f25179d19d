# TD3+BC with its published settings. The default data is the mix that cuorl_td3bc.yaml uses, for comparison.
updates: 50000
model:
  class_path: cuorl_lightning.algorithms.TD3BC
data:
  source: [bundled:hopper-expert, bundled:hopper-random]
for_task:
  d4rl:
    updates: 1000000
  locomotion:
    data: {reward_scale: 1.0}
  antmaze:
    data: {reward_scale: 1.0, reward_shift: -1}
  process:  # ours, for a plant's log
    updates: 20000
    model.init_args:
      hidden: [64, 64]  # larger networks fit the noise of a log this size
      layer_norm: true
      outlier_error: 0.5
      alpha: 1.0
      discount: 0.98
      polyak: 0.02
      target_noise: 0.05
      actor_rate: 1.0e-4
    data: {move_cost: 7.0}
  online !process:  # ours: values must follow a policy that changes
    model.init_args: {horizon: 3, actor_rate: 1.0e-4, critic_rate: 1.0e-3, polyak: 0.02}
  online locomotion:
    model.init_args: {discount: 0.995}
