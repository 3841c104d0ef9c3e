"""From a YAML file and the environment to `Settings`.

A mistake raises an Error that names the file, the key and what is allowed.
"""

import os
import re
from collections.abc import Hashable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import msgspec
import yaml
from msgspec import inspect

from nbmilter.config.lists import Addresses, Networks, entries
from nbmilter.config.mistakes import describe, odd_character, yaml_problem
from nbmilter.config.settings import DEFAULT_STATE, Settings
from nbmilter.errors import Error

DEFAULT_FILE = Path("/etc/nbmilter/nbmilter.yaml")
# Release 1.0.0 had these. They mean nothing now, but must not keep a daemon from starting.
_RETIRED = {
    ("retrain",): ("bootstrap_lessons", "daily_cap", "sender_cap"),
    ("retrain", "keep"): ("days", "at_least"),
}
_CHOICES = ("engine", "mode", "action", "format")


def find(named: Path | None) -> Path | None:
    """The file in force. Only the default one may be absent."""
    if chosen := named or os.environ.get("NBMILTER_CONFIG"):
        return Path(chosen)
    return DEFAULT_FILE if DEFAULT_FILE.exists() else None


def load(named: Path | None = None, state: Path | None = None) -> Settings:
    """`state` is the default for that setting, which otherwise depends on who is asking."""
    file = find(named)
    try:
        return _load(file, state)
    except Error as error:
        if file and (oddity := odd_character(file)):
            raise Error(f"{error}. Note {oddity}") from None
        raise


def _load(file: Path | None, state: Path | None) -> Settings:
    tree = _read(file) if file else {}
    origins = [str(file)] if file else []
    origins += _apply_environment(tree)
    _drop_retired(tree)
    _fill_blanks(tree, cast(inspect.StructType, inspect.type_info(Settings)))
    if "state" not in tree:
        tree["state"] = str(state or _default_state())
    folder = file.parent if file else Path()

    def build(kind: type, value: object) -> object:
        if kind in (Addresses, Networks):
            return kind(entries(value, folder))
        if not isinstance(value, str | int) or value == "":
            raise ValueError("expected text")
        if kind is Path:  # relative to the file, so that cron and the daemon agree
            return (folder / os.path.expanduser(str(value))).absolute()
        return kind(str(value))

    try:
        return msgspec.convert(tree, Settings, dec_hook=build, strict=False)
    except msgspec.ValidationError as error:
        raise Error(f"{' with '.join(origins)}: {describe(error)}") from None


class _Loader(yaml.SafeLoader):
    """Ignores the case of keys and choices, reads no octal, and refuses a repeated key, of which
    YAML would silently keep the last.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            key.value = name = key.value.lower()
            if name in seen:
                raise yaml.MarkedYAMLError(None, None, f"{name} is given twice", key.start_mark)
            seen.add(name)
            if name in _CHOICES and isinstance(value, yaml.ScalarNode):
                value.value = value.value.lower()
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> int | str:
        return node.value if re.match(r"0\d", node.value) else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)


def _parse(text: bytes, origin: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:  # its own text would quote the line, password and all
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Error(f"{origin}: line {line}: not valid YAML: {yaml_problem(error)}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Error(f"{origin}: not valid YAML: {str(error).splitlines()[0]}") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        tree = _parse(file.read_bytes(), file) or {}
    except OSError as error:
        raise Error(f"{file}: cannot read the configuration: {error.strerror}") from None
    if not isinstance(tree, dict):
        raise Error(f"{file}: expected lines of `key: value`")
    return tree


def _fill_blanks(section: dict[str, Any], kind: inspect.StructType) -> None:
    """A key with nothing after it reads as null, as when all below it is commented out.

    A list is then empty. Any other key has its default, unless null means something for it.
    """
    for field in (each for each in kind.fields if each.name in section):
        value, own = section[field.name], field.type
        if isinstance(value, dict) and isinstance(own, inspect.StructType):
            _fill_blanks(value, own)
        elif value is None and _is_a_list(own):
            section[field.name] = []
        elif value is None and not isinstance(own, inspect.UnionType):
            del section[field.name]


def _is_a_list(kind: inspect.Type) -> bool:
    is_ours = isinstance(kind, inspect.CustomType) and kind.cls in (Addresses, Networks)
    return is_ours or isinstance(kind, inspect.CollectionType)


def _apply_environment(tree: dict[str, Any]) -> list[str]:
    """Let NBMILTER_SECTION__KEY override `section.key`, and return the variables that did."""
    used = []
    for name, value in sorted(os.environ.items()):
        prefix, _, rest = name.partition("_")
        keys = rest.lower().split("__")
        # Only a near miss is a mistake. Kubernetes makes up variables such as NBMILTER_PORT.
        if prefix == "NBMILTER" and _is_like_a_setting(keys[0]):
            section = tree
            for key in keys[:-1]:
                if not isinstance(section.get(key), dict):
                    section[key] = {}
                section = section[key]
            section[keys[-1]] = _parse(os.fsencode(value), name)
            used.append(name)
    return used


def _drop_retired(tree: dict[str, Any]) -> None:
    for path, keys in _RETIRED.items():
        section: Any = tree
        for name in path:
            section = section.get(name) if isinstance(section, dict) else None
        for key in keys if isinstance(section, dict) else ():
            section.pop(key, None)


def _is_like_a_setting(name: str) -> bool:
    return bool(get_close_matches(name, Settings.__struct_fields__, cutoff=0.8))


def _default_state() -> Path:
    if DEFAULT_STATE.exists() or os.access(DEFAULT_STATE.parent, os.W_OK):
        return DEFAULT_STATE
    from platformdirs import user_data_path

    return user_data_path("nbmilter")
