"""From what users and the administrator do to a published model."""
