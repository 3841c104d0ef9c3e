"""Turns the complaints of the YAML parser and of the validator into words that say what to do."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec
import yaml
from msgspec import inspect

from nbmilter.config.settings import Settings

_COMPLAINT = re.compile(r"(?P<problem>.*?)(?: - at (?:`key` in )?`\$(?P<path>.*)`)?", re.DOTALL)
_IN_WORDS = {
    r"Expected `\w+` >= (.*?)(?:\.0)?": r"must be at least \1",
    r"Expected `\w+` <= (.*?)(?:\.0)?": r"must be at most \1",
    r"Expected `str` of length <= (\d+)": r"must be at most \1 characters long",
    r"Expected `str.*": "must be text, so put it in quotes",
    r"Expected `object.*": "must be followed by indented lines of `key: value`",
    r"Expected `.*": "wrong kind of value",
    r"Invalid enum value (.*)": r"\1 is not a choice",
    r"Object missing required field `(.*)`": r"needs \1",
}
# As word processors and web pages leave them.
_ODD_CHARACTERS = {
    "\u00a0\u202f": "a no-break space",
    "\u200b": "a zero-width space",
    "\u201c\u201d\u2018\u2019": "a curly quote",
    "\u2013\u2014": "a long dash",
}


def yaml_problem(error: yaml.MarkedYAMLError) -> str:
    said = f"{error.context} {error.problem}"
    if "'\\t'" in said:
        return "indent with spaces, and not with a tab"
    if re.search(r"cannot start any token|alias|anchor|node content|for the tag|flow \w+ ", said):
        return f"{error.problem}; if a value has one of @ * & ! % : , [ {{ in it, put it in quotes"
    return str(error.problem)


def odd_character(file: Path) -> str:
    """The first that is outside a comment, and its line."""
    with suppress(OSError, UnicodeError):
        for number, line in enumerate(file.read_text(encoding="utf-8").split("\n"), 1):
            for characters, name in _ODD_CHARACTERS.items():
                if not set(characters).isdisjoint(line.partition("#")[0]):
                    return f"{name} on line {number}"
    return ""


def describe(error: msgspec.ValidationError) -> str:
    complaint = _COMPLAINT.fullmatch(str(error))
    problem, path = (complaint["problem"], complaint["path"] or "") if complaint else (error, "")
    is_our_own = isinstance(error.__cause__, ValueError)  # and so says all that there is to say
    allowed = "" if is_our_own else _allowed(_type_at(path))
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", str(problem)):
        path, problem = f"{path}.{unknown[1]}", "unknown key"
    for pattern, words in _IN_WORDS.items():
        if found := re.fullmatch(pattern, str(problem)):
            problem = found.expand(words)
    return f"{path.lstrip('.') or 'top level'}: {problem}{allowed and f'; allowed: {allowed}'}"


def _type_at(path: str) -> inspect.Type:
    kind = inspect.type_info(Settings)
    for name in re.findall(r"\.(\w+)|\[[^]]*\]", path):
        match _without_null(kind):
            case inspect.StructType(fields=fields):
                kind = next(field.type for field in fields if field.encode_name == name)
            case inspect.DictType(value_type=inner) | inspect.CollectionType(item_type=inner):
                kind = inner
    return _without_null(kind)


def _without_null(kind: inspect.Type) -> inspect.Type:
    return kind.types[0] if isinstance(kind, inspect.UnionType) else kind


def _allowed(kind: inspect.Type) -> str:
    match kind:
        case inspect.StructType(fields=fields):
            return ", ".join(field.encode_name for field in fields)
        case inspect.LiteralType(values=values):
            return ", ".join(map(str, values))
        case inspect.BoolType():
            return "true, false"
        case inspect.IntType():
            return "a whole number"
        case inspect.FloatType():
            return "a number, such as 5.0"
        case inspect.CollectionType():
            return "a list, such as [first, second]"
    return ""
