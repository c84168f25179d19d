# Dual POR and its secretary rule as printed. Where the paper gives no setting, this has POR's.
updates: 40000
model:
  class_path: cuorl_lightning.algorithms.DualPOR
data:
  source: bundled:antmaze-umaze
evaluation:
  episodes: 40
trainer:
  callbacks+: [{class_path: cuorl_lightning.callbacks.SecretaryStopping, init_args: {rule: printed}}]
for_task:
  d4rl:
    updates: 1000000
    model.init_args: {execute_hidden: [512, 512]}
    evaluation: {count: 40, episodes: 50}
  antmaze:
    model.init_args: {alpha: 10.0}
    data: {normalise_observations: false, reward_scale: 1.0, reward_shift: -1}
  antmaze-medium | antmaze-large:
    model.init_args: {policy_rate: 1.0e-4}
  locomotion:
    model.init_args: {expectile: 0.5, alpha: 3.0, layer_norm: true}
    data: {normalise_observations: false, reward_scale: return_range}
    evaluation: {episodes: 10}
  hopper:
    model.init_args: {expectile: 0.7}
