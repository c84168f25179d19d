# Dual POR with secretary stopping. The bundled UMaze needs no download.
# For D4RL's own files, at the published size: --data.source d4rl:antmaze-umaze-v2
updates: 40000
model:
  class_path: cuorl_lightning.algorithms.DualPOR
data:
  source: bundled:antmaze-umaze
evaluation:
  episodes: 40
trainer:
  callbacks+:
    - class_path: cuorl_lightning.callbacks.SecretaryStopping
for_task:
  antmaze:
    data: {normalise_observations: false, reward_scale: 1.0, reward_shift: -1}
  antmaze-medium !d4rl | antmaze-large !d4rl:  # ours. The paper's form is --config por --model DualPOR
    model: {class_path: cuorl_lightning.algorithms.WaypointPOR}
    data: {reward_scale: 0.1, reward_shift: -0.1}
  antmaze-large !d4rl:
    model.init_args: {wavelengths: [80, 40, 20, 10], jitter: 0.5, value_cosine: true}
  d4rl:  # the paper gives no settings, so these are POR's
    updates: 1000000
    model.init_args: {alpha: 10.0, execute_hidden: [512, 512]}
    evaluation: {count: 40, episodes: 50}
  d4rl antmaze-medium | d4rl antmaze-large:
    model.init_args: {policy_rate: 1.0e-4}
  locomotion:
    model.init_args: {expectile: 0.5, alpha: 3.0, layer_norm: true}
    data: {normalise_observations: false, reward_scale: return_range}
    evaluation: {episodes: 10}
    trainer:  # these curves often peak early, and then never reach a plateau
      callbacks+: [{class_path: cuorl_lightning.callbacks.SecretaryStopping, init_args: {rule: impatient}}]
  hopper:
    model.init_args: {expectile: 0.7}
