# Smoother curves and a surer choice of policy, for five times the simulation.
evaluation:
  count: 40
  episodes: 25
