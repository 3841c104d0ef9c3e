"""`nbmilter setup`: from an installed package to a running filter, and back."""
