"""The settings file as plain data, before validation."""

from typing import Any

import yaml

from spamd.errors import ConfigError


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # YAML lets the later of two equal keys win in silence, which would drop half a section.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_document(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            document = yaml.load(file, _Loader)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " (indent with spaces, not tabs)" if "'\\t'" in str(error.problem) else ""
        raise ConfigError(f"{path}, line {line}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"{path}: not UTF-8 text at byte {error.position}; save it as UTF-8") from None
    if not isinstance(document, dict | None):
        raise ConfigError(f"{path}: expected settings as 'key: value' lines")
    return document or {}
