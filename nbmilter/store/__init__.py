"""What is kept: the ledger, which is the truth, and the model that is published from it."""
