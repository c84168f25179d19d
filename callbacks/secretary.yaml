# Stop each seed once its score has levelled off, and deliver its best policy.
trainer:
  callbacks+:
    - class_path: cuorl_lightning.callbacks.SecretaryStopping
