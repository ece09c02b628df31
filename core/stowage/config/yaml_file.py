"""Reads the flat YAML form."""

import yaml

from stowage.config.settings import Setting, error_at


def yaml_settings(text: str, source: str) -> list[Setting]:
    try:
        roots = [root for root in yaml.compose_all(text, yaml.SafeLoader) if root.tag != "tag:yaml.org,2002:null"]
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which is not safe if this is really a damaged nova.conf.
        mark = error.context_mark if error.context == "while scanning a simple key" else error.problem_mark
        line = mark.line + 1 if mark else 1
        raise error_at(source, line, f"not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise error_at(source, 1, "not valid YAML: it holds control characters or is nested too deeply") from None
    if not roots:
        return []
    if len(roots) > 1:
        raise error_at(source, _line(roots[1]), "expected one YAML document, and this is a second")
    if not isinstance(roots[0], yaml.MappingNode):
        raise error_at(source, _line(roots[0]), "expected 'key: value' lines, or a nova.conf")

    _refuse_repeats(roots[0], source, set())
    return [_setting(key, value, source) for key, value in roots[0].value]


def _setting(key: yaml.Node, value: yaml.Node, source: str) -> Setting:
    if not isinstance(key, yaml.ScalarNode):
        raise error_at(source, _line(key), "expected a plain key")
    if isinstance(value, yaml.ScalarNode) and value.tag != "tag:yaml.org,2002:null":
        # As written, since YAML 1.1 reads the ratio 4:1 as 241, 010 as 8 and the zone "no" as false.
        return Setting(key.value, source, _line(key), lambda _: value.value)
    try:
        plain = yaml.SafeLoader("").construct_document(value)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
        raise error_at(source, _line(key), f"{key.value}: expected plain lists, maps, text and numbers") from None
    return Setting(key.value, source, _line(key), lambda _: plain)


def _refuse_repeats(node: yaml.Node, source: str, visited: set[int]) -> None:
    if not isinstance(node, yaml.MappingNode) or id(node) in visited:
        return
    visited.add(id(node))
    lines: dict[str, int] = {}
    for key, value in node.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in lines:
                raise error_at(source, _line(key), f"{key.value} is already set on line {lines[key.value]}")
            lines[key.value] = _line(key)
        _refuse_repeats(value, source, visited)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
