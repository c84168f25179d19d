# HIQL with OGBench's settings for its navigate sets, at the budget and network size of dualpor_goals.
# Its stitch sets have --model.random_goals 0.5, and its giant mazes --model.discount 0.995.
# The published size: --updates 1000000 --data.batch_size 1024 --model.hidden '[512, 512, 512]'
updates: 45000
model:
  class_path: cuorl_lightning.algorithms.HIQL
  init_args: {hidden: [128, 128]}
data:
  source: bundled:pointmaze-large-navigate
evaluation: {count: 3, episodes: 5, final_episodes: 250, deliver: last}
