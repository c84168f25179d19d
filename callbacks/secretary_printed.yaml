# The Dual POR paper's rule as printed: the policy at the stop is the one delivered.
evaluation:
  deliver: last
trainer:
  callbacks+:
    - class_path: cuorl_lightning.callbacks.SecretaryStopping
      init_args: {rule: printed}
