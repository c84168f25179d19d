# ReBRAC. Its authors tune the two penalties per dataset, between 0.001 and 0.1.
updates: 50000
model:
  class_path: cuorl_lightning.algorithms.ReBRAC
data:
  source: bundled:hopper-medium
for_task:
  d4rl:
    updates: 1000000
  locomotion:
    data: {reward_scale: 1.0}
  antmaze:
    model.init_args:
      actor_penalty: 0.002
      critic_penalty: 0.001
      discount: 0.999
      actor_rate: 3.0e-4
      critic_rate: 5.0e-5
    data: {normalise_observations: false, reward_scale: 100.0}
