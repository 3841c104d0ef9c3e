"""The models' names, apart from the models so that `--help` loads none of them."""

ONLINE = ["mail", "textbook"]  # those that can learn one message at a time
ALL = [
    *ONLINE,
    *["complement", "bernoulli", "gaussian", "categorical", "pareto"],
    *["lda", "qda", "logistic", "neighbours"],
]
