# lightning.pytorch==2.6.6
seed_everything: false
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: false
  callbacks: []
  fast_dev_run: false
  max_epochs: null
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: null
  log_every_n_steps: null
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: cuorl_lightning.algorithms.TD3BC
  init_args:
    compiled: false
    precision: fp32
    exploration: 0.1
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
    outlier_error: null
    online_imitation: 0.04
data:
  source: log.csv
  env: tests.toy:Point-v0
  curriculum:
    class_path: cuorl_lightning.curricula.CUORL
    init_args:
      reach: 1.5
      nearest: 1.0
      ramp: 0.2
      quantile: 0.5
      probes: 4
      stretch: 25
  batch_size: 16
  stages: 4
  normalise_observations: true
  reward_scale: auto
  reward_shift: 0.0
  holdout: 0.1
  columns:
    observation:
    - x
    - y
    action:
    - east
    - north
  reward: null
  where: null
  baseline: null
  observation_keys: null
  actions: auto
  failed_readings: auto
  history: 0
  max_move:
    east: 1.0
  move_cost: 0.0
  rules: 2
updates: 40
seeds:
- 0
init_from: null
online_steps: 24
run_dir: run
name: null
checkpoint_seconds: 15.0
for_task: {}
format_version: 3
evaluation:
  count: 2
  episodes: 2
  final_episodes: 4
  deliver: auto
  play_off: 2
  overlap: null
  estimator: simulator
  fqe_updates: 8000
