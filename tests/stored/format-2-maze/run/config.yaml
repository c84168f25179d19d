# lightning.pytorch==2.6.6
seed_everything: false
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  callbacks:
  - class_path: cuorl_lightning.callbacks.SecretaryStopping
    init_args:
      mode: max
      rule: guarded
      window: 3
      tolerance: 0.03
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
  class_path: cuorl_lightning.algorithms.WaypointPOR
  init_args:
    compiled: false
    precision: fp32
    discount: 0.999
    horizon: 3
    hidden:
    - 4
    execute_hidden:
    - 4
    expectile: 0.9
    alpha: 50.0
    guide_objective: residual
    value_weight: 10.0
    pretraining: 0.1
    weighted_execute: false
    polyak: 0.02
    value_rate: 0.001
    policy_rate: 0.002
    behaviour_rate: 0.0001
    layer_norm: true
    eta: 1.0
    position:
    - 1
    - 0
    mixture: true
    guides: 2
    wavelengths:
    - 8.0
    jitter: 0.1
    value_cosine: true
data:
  source: log.csv
  env: tests.toy:Point-v0
  batch_size: 16
  stages: 4
  normalise_observations: true
  reward_scale: auto
  reward_shift: 0.0
  holdout: 0.1
  actions: auto
  failed_readings: auto
  history: 0
  move_cost: 0.0
  rules: 2
updates: 40
seeds:
- 0
run_dir: run
checkpoint_seconds: 0.0
for_task: {}
format_version: 2
evaluation:
  count: 2
  episodes: 2
  final_episodes: 4
  deliver: auto
  fqe_updates: 8000
