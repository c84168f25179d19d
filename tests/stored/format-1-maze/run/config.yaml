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
  class_path: cuorl_lightning.algorithms.DualPOR
  init_args:
    compiled: false
    precision: fp32
    hidden:
    - 4
    execute_hidden:
    - 4
    expectile: 0.9
    alpha: 1.0
    horizon: 3
    position:
    - 1
    - 0
    wavelengths:
    - 8.0
    jitter: 0.1
    guide_objective: residual
    pretraining: 0.1
    weighted_execute: true
    discount: 0.99
    polyak: 0.005
    value_rate: 0.0001
    value_cosine: true
    policy_rate: 0.001
    layer_norm: false
    eta: 0.7
    mixture: true
data:
  source: log.csv
  env: tests.toy:Point-v0
  batch_size: 16
  stages: 4
  normalise_observations: false
  reward_scale: 1.0
  reward_shift: -1.0
  holdout: 0.1
updates: 40
seeds:
- 0
run_dir: run
checkpoint_seconds: 0.0
when_source: {}
evaluation:
  count: 2
  episodes: 2
  final_episodes: 4
  deliver: auto
  fqe_updates: 8000
