"""Settings: what they are, and how they are read from a file and the environment."""
