"""From a message and its envelope to a decision."""
