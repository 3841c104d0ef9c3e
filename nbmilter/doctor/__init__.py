"""Checks of the whole chain, from the configuration to the mailboxes. They change nothing."""
