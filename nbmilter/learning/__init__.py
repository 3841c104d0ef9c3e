"""From what users and the administrator do to a published model: `fit(select(votes))`.

Read policy.py first. It explains the whole of what is learned, and why.
"""
