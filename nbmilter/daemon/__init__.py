"""Processes, signals and sockets: a supervisor, and the workers that it forks to serve mail."""
