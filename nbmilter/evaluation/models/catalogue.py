"""From a name to a model. scikit-learn loads only for its own models."""

from collections.abc import Callable
from functools import partial

from nbmilter.config.settings import Thresholds
from nbmilter.evaluation.corpus import Content, Numbers
from nbmilter.evaluation.extra import needs_extra
from nbmilter.evaluation.models import names
from nbmilter.evaluation.models.base import CannotFit, Model, Options
from nbmilter.evaluation.models.mail import MailModel
from nbmilter.evaluation.textbook.multinomial import Textbook
from nbmilter.evaluation.textbook.pareto import BernoulliPareto


def builder(
    name: str, content: Content, options: Options, thresholds: Thresholds
) -> Callable[[], Model]:
    """Imports happen here, so that they are no part of a model's time."""
    if name == "pareto":
        if not isinstance(content, Numbers):
            raise CannotFit("it reads only tables of numbers")
        return partial(BernoulliPareto, content, options)
    if name in names.ONLINE:
        if isinstance(content, Numbers):
            raise CannotFit("it reads only mail and text")
        if name == "mail":
            return partial(MailModel, content, thresholds)
        return partial(Textbook, content.texts, options)
    with needs_extra(f"the {name} model"):
        from nbmilter.evaluation.textbook.scikit import Scikit
    return partial(
        Scikit, name, content if isinstance(content, Numbers) else content.texts, options
    )
