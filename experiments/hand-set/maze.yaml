# WaypointPOR with lengths in metres, set by hand for the calm ant. The studies of η, stopping and precision use it.
updates: 40000
model:
  class_path: cuorl_lightning.algorithms.WaypointPOR
  init_args:
    {position: [0, 1], horizon: 20, reach: [], stride: 0, value_unit: 1, wavelengths: [], jitter: 0, value_cosine: false}
data: {normalise_observations: false, reward_scale: 0.1, reward_shift: -0.1}
for_task:
  antmaze-large:
    model.init_args: {wavelengths: [80, 40, 20, 10], jitter: 0.5, value_cosine: true}
