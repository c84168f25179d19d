# Behaviour cloning, the control for every other method.
updates: 50000
model:
  class_path: cuorl_lightning.algorithms.BC
data:
  source: bundled:hopper-medium
for_task:
  d4rl:
    updates: 1000000
