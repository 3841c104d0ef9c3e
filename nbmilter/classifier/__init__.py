"""From a message to a margin, and from lessons to a model. Pure functions, with no I/O."""
