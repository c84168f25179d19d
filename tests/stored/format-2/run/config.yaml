# lightning.pytorch==2.6.6
seed_everything: false
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  callbacks: []
  fast_dev_run: false
  max_steps: -1
  overfit_batches: 0.0
  check_val_every_n_epoch: 1
  enable_model_summary: false
  accumulate_grad_batches: 1
  inference_mode: true
  use_distributed_sampler: true
  detect_anomaly: false
  barebones: false
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  enable_autolog_hparams: true
model:
  class_path: cuorl_lightning.algorithms.TD3BC
  init_args:
    compiled: false
    precision: fp32
    discount: 0.99
    horizon: 1
    hidden:
    - 4
    alpha: 2.5
    polyak: 0.005
    target_noise: 0.2
    noise_clip: 0.5
    delay: 2
    actor_rate: 0.0003
    critic_rate: 0.0003
    layer_norm: false
data:
  source: log.csv
  env: tests.toy:Point-v0
  batch_size: 16
  stages: 4
  normalise_observations: true
  reward_scale: auto
  reward_shift: 0.0
  holdout: 0.1
  columns:
    observation:
    - x
    - '"y" - "x"'
    action:
    - east
    - north
  actions: auto
  failed_readings: auto
  history: 2
  max_move:
    east: 1.0
  move_cost: 0.0
  rules: 2
updates: 40
seeds:
- 0
run_dir: run
checkpoint_seconds: 15.0
for_task: {}
format_version: 2
evaluation:
  count: 2
  episodes: 2
  final_episodes: 4
  deliver: auto
  fqe_updates: 8000
