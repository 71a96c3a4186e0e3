"""Read and write YAML as people mean it: 1e-3 is a number, `name: no` is text, no key repeats.

A YAML 1.2 loader would give the first and the last. But it reads `whiten: yes` as text, `name: 007`
as 7 and `2020-01-01` as a date, which would change what stored configs mean. So PyYAML only parses
here, and this file gives the values their types.
"""

import re
from typing import Any

import yaml

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.common.settings import as_list

Keys = tuple[str, ...]  # the path to a nested key

# The keys whose values are always text, such as `label: no` or `name: 007`, also in a sweep.
_TEXT_KEYS = re.compile(
    r"name|about|compare|(data\.)?(features\.encoder|splits\.files|noise\.map(\..*)?)"
    r"|data\.(name|source|labels?|variable|id|drop|keep|truth|group|split|unlabelled|encoding)"
)
_KEYWORDS = {
    **dict.fromkeys(["true", "yes", "on"], True),
    **dict.fromkeys(["false", "no", "off"], False),
    **dict.fromkeys(["null", "~", ""]),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}\Z")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\Z")
_PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}


class YamlReader:
    """A reader for one document, which remembers the line of each key for error messages."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.lines: dict[Keys, int] = {}
        self._n_values = 0

    def read(self, text: bytes | str, keys: Keys = ()) -> Any:
        """Parse `text` into plain values. `keys` is its place in a config, if it is a part."""
        try:
            node = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            raise InputError(f"{self.origin}, {_describe_syntax_error(error)}") from error
        except yaml.YAMLError as error:
            raise InputError(f"{self.origin}: {first_line(error)}. Save it as UTF-8.") from error
        except (RecursionError, ValueError, OverflowError) as error:
            raise InputError(f"{self.origin} nests too deeply, or has a bad escape.") from error
        return None if node is None else self._convert(node, keys)

    def _convert(self, node: yaml.Node, keys: Keys) -> Any:
        """Return a node's value. Limits stop aliases that multiply or refer to themselves."""
        self._n_values += 1
        hint = "Use fewer aliases."
        limits.check_limit(f"values in {self.origin}", self._n_values, limits.CONFIG_VALUES, hint)
        limits.check_limit(f"nested levels in {self.origin}", len(keys), limits.CONFIG_DEPTH, hint)
        if node.tag not in _PLAIN_TAGS:
            raise self._error(node, f"the tag {node.tag} is not allowed. Write a plain value.")
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*keys, str(i))) for i, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        path = ".".join(key for key in keys if not key.isdigit()).removeprefix("sweep.")
        is_text = bool(_TEXT_KEYS.fullmatch(path))
        return node.value if node.style else _parse_scalar(node.value, is_text)

    def _convert_mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        """Return a mapping's value, with YAML's merge key `<<` applied."""
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            if not isinstance(key, str) or key_node.tag not in _PLAIN_TAGS:
                raise self._error(key_node, "a key must be plain text.")
            if key in mapping:
                first = self.lines[(*keys, key)]
                raise self._error(key_node, f"{key!r} is already on line {first}. Keep one.")
            self.lines[(*keys, key)] = key_node.start_mark.line + 1
            mapping[key] = self._convert(value_node, (*keys, key))
        for inherited in as_list(mapping.pop("<<", [])):
            if not isinstance(inherited, dict):
                raise self._error(node, "`<<` can only merge keys with their values.")
            mapping = inherited | mapping
        return mapping

    def _error(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self.origin}, line {node.start_mark.line + 1}: {problem}")


def _describe_syntax_error(error: yaml.MarkedYAMLError) -> str:
    """Return the line and the cause of an error, with a hint for invisible characters."""
    line, document = 1, ""
    if error.problem_mark:
        line, document = error.problem_mark.line + 1, error.problem_mark.buffer or ""
    problem = ", ".join(filter(None, [error.context, error.problem]))
    hint = ""
    if "'\\t'" in problem:
        hint = " Use spaces, not tabs."
    elif "\xa0" in document:
        hint = " The file has no-break spaces, as from a web page: replace them with plain ones."
    return f"line {line}: not YAML: {problem}.{hint}"


def _parse_scalar(text: str, is_text: bool) -> Any:
    """Return the value of an unquoted scalar. With `is_text`, only null is not a string."""
    if text.lower() in _KEYWORDS and (not is_text or _KEYWORDS[text.lower()] is None):
        return _KEYWORDS[text.lower()]
    if is_text or not _NUMBER.match(text):
        return text
    return int(text) if _INTEGER.match(text) else float(text)


class _Dumper(yaml.SafeDumper):
    """A dumper that quotes any text which `YamlReader` would take for something else."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if _parse_scalar(text, False) == text else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)


def write_yaml(value: Any) -> str:
    """Return plain values as YAML that `YamlReader` reads back unchanged."""
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
