# RvS: conditioned on the return, or in a maze on a goal.
updates: 20000
model:
  class_path: cuorl_lightning.algorithms.RvS
data:
  source: [bundled:hopper-expert, bundled:hopper-random]
for_task:
  d4rl:
    updates: 100000
    data: {batch_size: 16384}
  locomotion:
    data: {reward_scale: 1.0}
  antmaze:
    model.init_args: {outcome: goal}
