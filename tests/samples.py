"""Made-up mail, the same as the demo's. Each message is distinct and the same in every run.

For mail that a model has not seen, start past what it was taught: `ham(1, first=5000)`.
"""

from demo.sample_mail import mbox, message

__all__ = ["ham", "mbox", "message", "spam"]


def ham(count, first=0):
    return [message("ham", first + offset) for offset in range(count)]


def spam(count, first=0):
    return [message("spam", first + offset) for offset in range(count)]
