# TD3+BC with our default CUORL. The default data is 10% expert and 90% random; compare with td3bc.yaml.
updates: 50000
model:
  class_path: cuorl_lightning.algorithms.TD3BC
data:
  source: [bundled:hopper-expert, bundled:hopper-random]
  curriculum:
    class_path: cuorl_lightning.curricula.CUORL
for_task:
  d4rl:
    updates: 1000000
  locomotion:
    data: {reward_scale: 1.0}
  antmaze:
    data: {reward_scale: 1.0, reward_shift: -1}
  online:  # as in td3bc.yaml
    model.init_args: {horizon: 3, actor_rate: 1.0e-4, critic_rate: 1.0e-3, polyak: 0.02}
  online locomotion:
    model.init_args: {discount: 0.995}
