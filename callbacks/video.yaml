# Film one episode of each delivered policy.
trainer:
  callbacks+:
    - class_path: cuorl_lightning.callbacks.Video
