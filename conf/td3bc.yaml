updates: 50000
model:
  class_path: cuorl_lightning.algorithms.TD3BC
data:
  source: [bundled:hopper-expert, bundled:hopper-random]
