"""A Naive Bayes spam filter for Postfix and Sendmail."""

__version__ = "1.0.0"
