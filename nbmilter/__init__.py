"""A Naive Bayes spam filter for Postfix and Sendmail."""

__version__ = "2.0.0"
