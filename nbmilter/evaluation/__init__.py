"""Measures a model on labelled examples. Nothing here touches the live state or serves mail."""
