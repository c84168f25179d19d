# Dual POR with secretary stopping. The bundled UMaze needs no download.
# For D4RL's own files, at the published size: --data.source d4rl:antmaze-umaze-v2
updates: 60000
model:
  class_path: cuorl_lightning.algorithms.DualPOR
  init_args:
    alpha: 1.0
    eta: 0.7
    expectile: 0.9
data:
  source: bundled:antmaze-umaze
  normalise_observations: false
  reward_shift: -1
evaluation:
  episodes: 20
trainer:
  callbacks:
    - class_path: cuorl_lightning.callbacks.SecretaryStopping
when_source:
  "d4rl:antmaze-*":
    updates: 1000000
    model.init_args: {alpha: 10.0, policy_rate: 1.0e-4, execute_hidden: [512, 512]}
    evaluation: {count: 40, episodes: 100}
