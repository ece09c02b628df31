"""Bytes to documents: files as people save them, and input past the limits."""

import gzip
import io
import json
from functools import partial
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from stowage_cli.inputs import InputError, limits
from stowage_cli.inputs.reader import parse, read_documents
from stowage_cli.inputs.scalars import resolve
from stowage_cli.inputs.sources import Source, find_sources
from stowage_cli.openstack.importer import as_yaml
from tests.unit.inputs.support import node, pod, save

OBJECTS = [node("a"), pod(metadata={"annotations": {"note": "Zürich 数据 🚢"}})]
LIST = {"apiVersion": "v1", "items": OBJECTS, "kind": "List"}
CLEAN = yaml.safe_dump_all(OBJECTS, allow_unicode=True)
FIRST, SECOND = CLEAN.split("---\n")
JSON_LIST = json.dumps(LIST, indent=4, ensure_ascii=False)


def bodies(data: str | bytes) -> list:
    stream = io.BytesIO(data.encode() if isinstance(data, str) else data)
    return [document.body for document in parse(stream, "input", stream.read(4))]


def refusal(data: str | bytes) -> InputError:
    with pytest.raises(InputError) as caught:
        bodies(data)
    return caught.value


FORMS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "files with BOMs, joined": f"\ufeff{FIRST}\ufeff---\n{SECOND}",
    "UTF-16 from PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "UTF-32 with no mark": CLEAN.encode("utf-32-le"),
    "helm": f"---\n# Source: a.yaml\n\n---\n{FIRST}---\n---\n# Source: b.yaml\n{SECOND}...\n---\nnull\n",
    "YAML List": yaml.safe_dump(LIST),
    "List in a List": yaml.safe_dump(LIST | {"items": [LIST, LIST | {"items": None}]}),
    "YAML sequence": yaml.safe_dump(OBJECTS),
    "flow YAML": yaml.safe_dump(LIST, default_flow_style=True),
    "JSON List": JSON_LIST,
    "JSON in UTF-16": JSON_LIST.encode("utf-16"),
    "JSON with tabs and escapes": json.dumps(LIST, indent="\t"),
    "JSON array": json.dumps(OBJECTS),
    "JSON lines": "\n".join(map(json.dumps, OBJECTS)),
    "JSON, then YAML": f"{json.dumps(OBJECTS[0])}\n---\n{SECOND}",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_objects(form: str) -> None:
    assert bodies(FORMS[form]) == OBJECTS


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_the_items_of_a_typed_list_take_its_kind(dump) -> None:
    listed = {"apiVersion": "v1", "items": [{"metadata": {"name": "a"}}], "kind": "NodeList"}
    assert bodies(dump(listed)) == [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}]


@pytest.mark.parametrize(
    "dump", [lambda value: json.dumps(value, indent=1), partial(yaml.safe_dump, allow_unicode=True)]
)
def test_lines_stay_right_across_the_pieces_of_a_long_file(dump, tmp_path: Path) -> None:
    items = [pod(f"pod-{index}", {"annotations": {"text": "é" * 2000}}) for index in range(100)]
    text = dump(LIST | {"items": items})
    documents = list(read_documents(Source(save(tmp_path, text.replace("\n", "\r\n").encode()))))

    assert [document.body for document in documents] == items
    lines = text.split("\n")
    assert all(each.name in lines[each.locate(("metadata", "name")).line - 1] for each in documents)


def test_json_reads_the_same_wherever_a_piece_ends(monkeypatch: pytest.MonkeyPatch) -> None:
    objects = [{"kind": "Probe", "count": 12345678, "share": 1.5e-7, "on": True, "text": "é🚢"}, *OBJECTS]
    for size in range(1, 12):
        monkeypatch.setattr("stowage_cli.inputs.text.PIECE", size)
        assert bodies(json.dumps(objects, indent=1)) == bodies("\r\n".join(map(json.dumps, objects))) == objects


def test_a_list_is_handed_out_before_it_has_been_read_to_the_end() -> None:
    for start, item in (('{"items": [', json.dumps(node("a")) + ","), ("items:\n", f"- {json.dumps(node('a'))}\n")):
        stream = io.BytesIO((start + item * 50_000).encode())
        assert next(parse(stream, "input", stream.read(4))).name == "a"
        assert stream.tell() < len(stream.getvalue()) / 2


@pytest.mark.parametrize(
    ("text", "value"),
    [("y", True), ("off", False), ("1e3", 1000), ("010", 8), ("4.0", 4), ("12:30", "12:30"), ("2024-01-01",) * 2],
)
def test_unquoted_values_mean_what_they_mean_to_kubectl(text: str, value: object) -> None:
    assert repr(resolve(text)) == repr(value)


TEXTS = st.text("a é数🚢\n\t\x1b\x85\u2028:#'\"{-", max_size=8) | st.text("018e.xoy_-<", max_size=4)
VALUES = st.recursive(
    st.booleans() | st.integers(-9, 9) | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_any_value_survives_being_written_and_read(value: object) -> None:
    body = {"kind": "Probe", "value": value}
    assert bodies(as_yaml([body])) == bodies(json.dumps(body, ensure_ascii=False)) == [body]


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        ("a:\n\tb: 1\n", 2, "not tabs"),
        ("a: 1\nb: 'open\nc: 2\n", 2, "Close the quote"),
        ("a: 1\nb: >=4\n", 2, "Quote a value that starts with >"),
        ("a: 1\n b: 2\n", 2, "indentation"),
        ("a: 1\nb: {{ .Values.b }}\n", 2, "helm template"),
        ("a: 1\n{{- if .Values.b }}\n", 2, "helm template"),
        ("```yaml\na: 1\n```\n", 1, "Remove the ``` lines"),
        ("a:\xa01\nb: 2\n", 2, "no-break spaces"),
        ('// nodes\n{\n"a": 1}', 3, "Remove the comment"),
        ('[{"a": 1},\n]', 2, "Remove that comma"),
        ("a: *b\n", 1, "Define &b first"),
        ("a: &a [*a]\n", 1, "no finished anchor"),
        ("a: 1\nb: \x1b[31mred\n", 2, "U+001B"),
        ("a: 1\nb: Zürich\n".encode("cp1252"), 2, "Save the file as UTF-8"),
        (gzip.compress(b"a: 1", mtime=0), None, "Unpack it"),
        ('{\n"a": 1\n"b": 2}', 3, "not valid JSON: expecting ','"),
        (JSON_LIST[:-30], JSON_LIST[:-30].count("\n") + 1, "ends too soon"),
    ],
)
def test_broken_input_is_refused_with_its_line_and_a_fix(data: str | bytes, line: int | None, words: str) -> None:
    error = refusal(data)
    assert (error.location.line, words in str(error)) == (line, True), error


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
ALIAS_TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (LAUGHS, "aliases expand past the limit"),
        ((LAUGHS[: LAUGHS.index("a6:")] + "---\n") * 50, "aliases expand past the limit"),
        (ALIAS_TOWER, "nested deeper"),
        ("a: " + "[" * 100_000, "nested deeper"),
        ("[" * 100_000, "nested deeper"),
        ('{"a": ' * 150 + "1" + "}" * 150, "nested deeper"),
    ],
    ids=["laughs", "many small laughs", "alias tower", "deep YAML", "very deep JSON", "deep JSON"],
)
def test_input_past_a_limit_is_refused(data: str, words: str) -> None:
    assert words in refusal(data).cause


@pytest.mark.parametrize("start", [b"a: ", b'{"a": "', b"a:\n" + b"- b\n" * 2000, b" "], ids=lambda start: start[:8])
def test_an_endless_object_is_refused(start: bytes, monkeypatch: pytest.MonkeyPatch) -> None:
    class Endless(io.RawIOBase):
        def read(self, size: int = -1) -> bytes:
            return b" " * size

    monkeypatch.setattr(limits, "OBJECT_CHARACTERS", 200_000)
    monkeypatch.setattr(limits, "OBJECT_VALUES", 1000)
    with pytest.raises(InputError, match="one object exceeds the limit"):
        list(parse(Endless(), "input", start))


def test_items_that_are_no_objects_cannot_pile_up(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(limits, "OBJECT_VALUES", 100)
    assert "one object exceeds the limit" in refusal("- a\n" * 200).cause


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"), Source(save(tmp_path, CLEAN)).open():
        pass


def test_a_folder_is_read_in_name_order_without_hidden_or_foreign_files(tmp_path: Path) -> None:
    for name in ("b.YML", "a/z.json", "c.yaml", "nova.conf", "nginx.conf", "README.md", ".git/x.yaml", "._c.yaml"):
        save(tmp_path, "", name)
    (tmp_path / "loop").symlink_to(tmp_path)

    found = find_sources([tmp_path, tmp_path / "c.yaml"])

    assert [each.path.relative_to(tmp_path).as_posix() for each in found] == [
        "a/z.json",
        "b.YML",
        "c.yaml",
        "nova.conf",
    ]


def test_a_missing_path_or_an_empty_folder_is_named(tmp_path: Path) -> None:
    with pytest.raises(InputError, match=r"absent\.yaml: cannot be read: No such file"):
        find_sources([tmp_path / "absent.yaml"])
    with pytest.raises(InputError, match="the folder holds no"):
        find_sources([tmp_path])
