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
