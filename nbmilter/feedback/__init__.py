"""Learning from what users move: the mailbox sources, what a move means, and the safeguards."""
