"""Files, processes, random streams and messages. Nothing here knows about learning."""
