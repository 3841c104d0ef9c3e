"""The running daemon: its answer to the GTUBE test message, and what it has done with real mail."""

from collections import Counter
from http.client import HTTPConnection, HTTPException

from prometheus_client.parser import text_string_to_metric_families

from nbmilter.config.settings import Settings
from nbmilter.config.values import Address
from nbmilter.doctor.finding import Check, Finding
from nbmilter.errors import Error
from nbmilter.labels import Verdict
from nbmilter.mail import stamp
from nbmilter.mail.message import GTUBE
from nbmilter.milter.client import Client

DAEMON, TRAFFIC = Check("daemon"), Check("traffic")
TIMEOUT_SECONDS = 5
TELLING_MESSAGES = 20  # fewer may all be the administrator's own tests

_TEST_MESSAGE = f"Subject: nbmilter doctor\n\n{GTUBE}\n".encode()


def handshake(settings: Settings, model_id: str | None) -> Finding:
    try:
        with Client(settings.listen, timeout=TIMEOUT_SECONDS) as client:
            answer = client.ask(_TEST_MESSAGE, queue_id="doctor")
    except Error as error:
        fix = (
            "Run `nbmilter setup`, or start it with `systemctl start nbmilter`. If it is running, "
            "`listen` must name the same address as nbmilter.socket."
        )
        return DAEMON.failed(str(error), fix)
    judged = stamp.read(answer.header(stamp.HEADER))
    same_state = (
        f"Check that the daemon uses this configuration and that its user owns {settings.state}, "
        "then restart it. Its log says more."
    )
    if not judged:
        fix = "Narrow `trusted_networks`, or check that `listen` is not another milter's address."
        return DAEMON.failed(f"{settings.listen} gave an outside client's mail no verdict", fix)
    if judged.verdict is not Verdict.SPAM:
        return DAEMON.failed(f"the GTUBE test message got the verdict {judged.verdict}", same_state)
    if model_id and judged.model != model_id:
        text = f"it uses the model {judged.model}, and the state folder has {model_id}"
        return DAEMON.failed(text, same_state)
    return DAEMON.ok(f"{settings.listen} calls the GTUBE test message spam")


def traffic(settings: Settings) -> Finding:
    """Behind a proxy or fetchmail, every client is loopback and nothing is ever scored."""
    if not settings.metrics.listen:
        return TRAFFIC.skipped("metrics.listen is off")
    try:
        counts = _counts(settings.metrics.listen)
    except (OSError, HTTPException, ValueError) as error:
        fix = "Start the daemon. If it is running, its log says why it serves no metrics."
        return TRAFFIC.warning(f"cannot read the metrics: {error}", fix)
    # Counting scores and not verdicts leaves out GTUBE, which this command has just sent.
    judged, skipped = counts["scored"] + counts[Verdict.UNTRAINED], counts["skipped"]
    if judged:
        return TRAFFIC.ok(f"{judged} messages judged and {skipped} skipped since the start")
    if not skipped:
        return TRAFFIC.skipped("no mail has been scored since the daemon started")
    verdict = TRAFFIC.failed if skipped >= TELLING_MESSAGES else TRAFFIC.warning
    return verdict(
        f"all mail since the start ({skipped}) was skipped as local, trusted or authenticated",
        "If outside mail comes by loopback (a proxy, fetchmail), set `trusted_networks: []`.",
    )


def _counts(address: Address) -> Counter[str]:
    connection = HTTPConnection(address.host, address.port, timeout=TIMEOUT_SECONDS)
    connection.request("GET", "/metrics", headers={"Connection": "close"})
    counts: Counter[str] = Counter()
    for family in text_string_to_metric_families(connection.getresponse().read().decode()):
        for sample in family.samples:
            if sample.name == "nbmilter_messages_total":
                counts[sample.labels["verdict"]] += int(sample.value)
            elif sample.name == "nbmilter_score_count":
                counts["scored"] += int(sample.value)
    return counts
