# Our best form of Dual POR for the data, with secretary stopping. The paper's form as printed is `dualpor`.
# The bundled maze needs no download. For D4RL's own file: --data.source d4rl:antmaze-large-play-v2
updates: 40000
model:
  class_path: cuorl_lightning.algorithms.GroundedPOR
data:
  source: bundled:antmaze-large-play
evaluation:
  episodes: 40
trainer:
  callbacks+:
    - class_path: cuorl_lightning.callbacks.SecretaryStopping
for_task:
  maze | d4rl-ant:
    model: {class_path: cuorl_lightning.algorithms.WaypointPOR}
    updates: 20000
    evaluation: {count: 10, episodes: 20}
  d4rl-ant:
    model.init_args: {position: [0, 1]}
  d4rl:
    updates: 1000000
  antmaze:
    data: {reward_scale: 1.0, reward_shift: -1}
  locomotion:
    evaluation: {episodes: 10}
    trainer:  # these curves often peak early, and then never reach a plateau
      callbacks+: [{class_path: cuorl_lightning.callbacks.SecretaryStopping, init_args: {rule: impatient}}]
