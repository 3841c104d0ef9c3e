"""A Naive Bayes spam filter for Postfix and Sendmail."""
