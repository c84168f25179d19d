# Goal-conditioned behaviour cloning, at the budget of dualpor_goals.
updates: 45000
model:
  class_path: cuorl_lightning.algorithms.GCBC
data:
  source: bundled:pointmaze-large-navigate
evaluation: {count: 3, episodes: 5, final_episodes: 250, deliver: last}
