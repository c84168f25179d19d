# Dual POR's idea for an arm that must bring an object to any goal. The data needs no rewards.
# On your own data, name the object's position: --model.goal_columns '[3, 4, 5]'
updates: 20000
model:
  class_path: cuorl_lightning.algorithms.HindsightPOR
data:
  source: bundled:cube-single-play
evaluation: {count: 3, episodes: 5, final_episodes: 250, deliver: last}
for_task:
  cube-single:
    model.init_args: {goal_columns: [19, 20, 21]}
