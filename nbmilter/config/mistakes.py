"""Turns the validator's complaint into the key at fault and what is allowed there."""

import re

import msgspec
from msgspec import inspect

from nbmilter.config.settings import Settings

_COMPLAINT = re.compile(r"(?P<problem>.*?)(?: - at (?:`key` in )?`\$(?P<path>.*)`)?", re.DOTALL)


def describe(error: msgspec.ValidationError) -> str:
    complaint = _COMPLAINT.fullmatch(str(error))
    problem, path = (complaint["problem"], complaint["path"] or "") if complaint else (error, "")
    allowed = _allowed(_type_at(path))
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", str(problem)):
        path, problem = f"{path}.{unknown[1]}", "unknown key"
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
