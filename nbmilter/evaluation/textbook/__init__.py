"""The classroom models, which `evaluate` sets beside the one that serves mail."""
