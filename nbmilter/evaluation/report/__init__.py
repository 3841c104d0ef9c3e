"""The HTML report. It needs the `evaluate` extra."""
