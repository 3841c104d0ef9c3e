"""Everything that yields mail: files, mboxes, Maildirs, IMAP and the spool. It only reads."""
