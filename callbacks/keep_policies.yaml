# Save each seed's policy at every evaluation.
trainer:
  callbacks+:
    - class_path: cuorl_lightning.callbacks.KeepPolicies
