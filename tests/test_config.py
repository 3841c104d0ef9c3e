import re

import pytest
from msgspec import inspect

from nbmilter.config import load as loading
from nbmilter.config.load import load
from nbmilter.config.settings import Settings
from nbmilter.config.values import Address
from nbmilter.errors import Error
from tests.servers.base import CONFIG, REPOSITORY

PAGES = ["configuration.md", "mailboxes.md"]


@pytest.fixture
def loaded(tmp_path):
    def from_text(text):
        (tmp_path / "site.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "site.yaml")

    return from_text


def test_the_example_shows_the_defaults():
    assert load(CONFIG / "nbmilter.yaml") == Settings()


def test_the_examples_commented_settings_load_too(loaded):
    text = re.sub(r"(?m)^# (?= *[\w@.]+:( |$))", "", (CONFIG / "nbmilter.yaml").read_text())
    settings = loaded(text)
    assert settings.recipients["sales@example.org"].spam == 8
    assert "ann@bank.example" in settings.allow.senders
    assert settings.retrain.maildirs


def keys_of(kind, prefix=""):
    for field in kind.fields:
        inner = field.type.types[0] if isinstance(field.type, inspect.UnionType) else field.type
        if isinstance(inner, inspect.StructType):
            yield from keys_of(inner, f"{prefix}{field.encode_name}.")
        else:
            yield prefix + field.encode_name
        if isinstance(item := getattr(inner, "item_type", None), inspect.StructType):
            yield from keys_of(item, f"{prefix}{field.encode_name}.")


def test_the_reference_lists_every_setting_and_no_other():
    pages = [(REPOSITORY / "docs" / page).read_text() for page in PAGES]
    tables = "".join(re.findall(r"(?s)\| Key \| Default.*?\n\n", "\n".join(pages)))
    documented = re.findall(r"(?m)^\| `([a-z_.]+)` \|", tables)
    assert sorted(documented) == sorted(keys_of(inspect.type_info(Settings)))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("treshold: 5", "treshold: unknown key; allowed: state, "),
        ("thresholds: {spma: 5}", "thresholds.spma: unknown key; allowed: spam, reject"),
        ("engine: fast", "engine: .*allowed: builtin, libmilter"),
        ("workers: 0", "workers: must be at least 1"),
        ("thresholds: {spam: high}", "thresholds.spam: .*allowed: a number"),
        ("thresholds: {spam: .nan}", "thresholds.spam"),
        ("thresholds: {reject: 2}", "thresholds: reject must be null, or at least"),
        ("listen: 8895", "listen: .*inet:HOST:PORT"),
        ("trusted_networks: [lan]", r"trusted_networks: 'lan'"),
        ("trusted_networks: 10.0.0.0/8", "trusted_networks: .*a list"),
        ("socket: {mode: 999}", "socket.mode: .*octal"),
        ('rejection: {text: "a\\nb"}', "rejection: text must be one line"),
        ("rejection: {text: Grüße}", "ASCII only"),
        ("block:\n  senders:\n    - @x.example", "line 3: .*put it in quotes"),
        ("block: {senders: [*.x.example]}", "put it in quotes"),
        ("trusted_networks: [::1]", "put it in quotes"),
        ("mode:\u00a0filter\nworkers: 1", "a no-break space on line 1"),
        ("log:\n\u00a0 format: json", "a no-break space on line 2"),
        ("mode: “observe”", "a curly quote on line 1"),
        ("allow: {senders: [a.example]}", "allow: senders needs authserv_id"),
        ("recipients: {a.example: {rejct: 1}}", "rejct: unknown key; allowed: spam, reject"),
        ("workers: 1\nworkers: 2", "line 2: .*workers is given twice"),
        ("a:\n\tb: 1", "line 2: .*not with a tab"),
        ("rejection: {text: 2027-13-45}", "not valid YAML: month"),
        ("- state", "expected lines of `key: value`"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_what_is_allowed(loaded, text, complaint):
    with pytest.raises(Error, match=f"site.yaml: .*{complaint}"):
        loaded(text)


@pytest.mark.parametrize("line", ["postgresql://u:se@cret@h/d", "mysql://u:cret@h", "[u:cret@h"])
def test_a_mistake_shows_no_password(loaded, line):
    with pytest.raises(Error) as raised:
        loaded(f"database: {line}\n")
    assert "cret" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_an_editor_saves_it(loaded, encoding):
    text = "socket: {mode: 0640}\r\n\r\nthresholds:\r\n  # spam: 6\r\nWorkers: '3'\r\nmode: Observe"
    settings = loaded(text.encode(encoding))
    assert (settings.socket.mode, settings.thresholds.spam, settings.workers) == (0o640, 5, 3)
    assert settings.mode == "observe"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("inet:8895@127.0.0.1", "inet:127.0.0.1:8895"),
        ("localhost:8895", "inet:localhost:8895"),
        ("inet6:8895@::1", "inet:[::1]:8895"),
        ("inet:[::1]:8895", "inet:[::1]:8895"),
        ("local:/run/m.sock", "unix:/run/m.sock"),
    ],
)
def test_the_spellings_of_a_socket(typed, meant):
    assert str(Address(typed)) == meant


def test_the_environment_names_the_file_and_overrides_it(site, monkeypatch):
    site.configure(thresholds={"spam": 6, "reject": 20})
    monkeypatch.setenv("NBMILTER_CONFIG", str(site.config))
    monkeypatch.setenv("NBMILTER_THRESHOLDS__SPAM", "7.5")
    monkeypatch.setenv("NBMILTER_PORT", "tcp://192.0.2.1:8895")
    assert (load().thresholds.spam, load().thresholds.reject) == (7.5, 20)
    monkeypatch.setenv("NBMILTER_THRESHOLDS_SPAM", "6")
    with pytest.raises(Error, match=r"NBMILTER_THRESHOLDS_SPAM.*unknown key"):
        load()


def test_an_emptied_list_is_empty_and_an_emptied_section_has_its_defaults(loaded):
    settings = loaded("trusted_networks:\nworkers:\nretrain:\n  ignore_users:\n  folders:\n")
    assert (bool(settings.trusted_networks), settings.retrain.ignore_users) == (False, ())
    assert (settings.workers, settings.retrain.folders.junk) == (Settings().workers, ())


def test_a_file_that_was_named_must_exist(tmp_path):
    with pytest.raises(Error, match="cannot read the configuration"):
        load(tmp_path / "absent.yaml")


def test_the_users_folder_serves_only_if_the_default_cannot(loaded, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setattr(loading, "DEFAULT_STATE", tmp_path / "lib" / "nbmilter")
    assert loaded("").state == tmp_path / "data" / "nbmilter"
    (tmp_path / "lib").mkdir()
    assert loaded("").state == tmp_path / "lib" / "nbmilter"
