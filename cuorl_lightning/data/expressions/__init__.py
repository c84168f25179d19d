"""The user's SQL: the rows to keep, the reward and computed observations. Importing a module here loads DuckDB."""
