"""The mail model and the textbook models, behind the one interface in `base`."""
