"""Turns the settings file and the common flags into validated Settings."""

import re
from typing import Any

import msgspec

from spamd.config.locate import find_config, find_state
from spamd.config.settings import Settings
from spamd.errors import ConfigError


def load_settings(config_flag: str | None = None, state_flag: str | None = None) -> Settings:
    path = find_config(config_flag)
    settings = _read(path) if path else Settings()
    return msgspec.structs.replace(settings, file=path, state=find_state(state_flag, settings.state, path))


def _read(path: str) -> Settings:
    from spamd.config.document import read_document  # PyYAML is slow to import

    try:
        document = _checked_keys(read_document(path), msgspec.inspect.type_info(Settings), "")
        return msgspec.convert(document, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, key = re.fullmatch(r"(.*?)(?: - at `\$\.(.*)`)?", str(error), re.S).groups()  # type: ignore[union-attr]
        raise ConfigError(f"{path}: {key}: {problem}" if key else f"{path}: {problem}") from None


def _checked_keys(value: Any, expected: msgspec.inspect.Type, where: str) -> Any:
    """Refuses unknown keys by name. A section or list with every line commented out counts as absent."""
    match expected:
        case msgspec.inspect.UnionType() if isinstance(value, dict):
            mappings = msgspec.inspect.StructType | msgspec.inspect.DictType
            inner = next((option for option in expected.types if isinstance(option, mappings)), None)
            return _checked_keys(value, inner, where) if inner else value
        case msgspec.inspect.StructType() if isinstance(value, dict | None):
            fields = {field.encode_name: field.type for field in expected.fields}
            if not where:
                del fields["file"]
            for key in (value or {}).keys() - fields.keys():
                raise msgspec.ValidationError(_unknown_key(str(key), list(fields), where))
            return {
                key: _checked_keys(item, fields[key], f"{where}{key}.") for key, item in (value or {}).items()
            }
        case msgspec.inspect.DictType() if isinstance(value, dict | None):
            inner = expected.value_type
            return {key: _checked_keys(item, inner, f"{where}{key}.") for key, item in (value or {}).items()}
        case msgspec.inspect.VarTupleType():
            items = value if isinstance(value, list) else [] if value is None else [value]
            return [_checked_keys(item, expected.item_type, where) for item in items]
    return value


def _unknown_key(key: str, valid: list[str], where: str) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(key.lower(), valid, n=1, cutoff=0)[0]
    return f"unknown setting '{where}{key}'; the nearest valid name is '{where}{nearest}'"
