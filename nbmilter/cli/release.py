from collections import Counter

import click

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import print_counts
from nbmilter.cli._voters import chosen, since_option, user_option
from nbmilter.config.settings import Settings


@examples("nbmilter release --user ann@example.org", "nbmilter release --all --since 2026-03-01")
@user_option
@click.option("--all", "everyone", is_flag=True, help="Every user's.")
@since_option
@json_option
@with_settings
def command(
    settings: Settings, user: str | None, everyone: bool, since: int, as_json: bool
) -> None:
    """Learn the votes that the harm check holds.

    They are not judged again. To discard them instead, use `forget --held`.
    """
    from nbmilter.learning.policy import Status
    from nbmilter.learning.recording import recording
    from nbmilter.store.votes import Act

    if everyone == (user is not None):
        raise click.UsageError("Give --user USER or --all.")
    with recording(settings, "release") as recorder:
        held = set(chosen(recorder.votes, user, since)) & set(recorder.select().having(Status.HELD))
        recorder.act(Act.RELEASE, held)
    print_counts({"released": len(held)}, Counter(), Counter(), as_json)
