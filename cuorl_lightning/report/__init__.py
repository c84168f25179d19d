"""Tables and plots from result files. Nothing here imports torch."""
