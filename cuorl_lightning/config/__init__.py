"""Finding and reading YAML configs."""
