"""Job files as text: encodings, syntax and limits."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rota.errors import InvalidInput, TooLarge
from rota.spec.yaml.document import MAX_DEPTH, MAX_VALUES, document_of, parse_document
from rota.spec.yaml.scalars import typed
from rota.spec.yaml.source import MAX_FILE_BYTES, read_source

QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=100)
YAML = 'name: Zürich\nsetup: |\n  a \\\n  b\ncommand: >\n  c\n  d\nenv: {A: "e\n  f"}\n'
VALUE = {"name": "Zürich", "setup": "a \\\nb\n", "command": "c d\n", "env": {"A": "e f"}}


def parse(text):
    return typed(parse_document(text, "job.yaml").value)


@pytest.mark.parametrize("text", [YAML, json.dumps(VALUE, indent="\t")], ids=["yaml", "json"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_files_saved_on_windows_read_like_clean_ones(tmp_path, text, newline, encoding):
    (tmp_path / "job").write_text(text, encoding=encoding, newline=newline)
    assert parse(read_source(tmp_path / "job")) == VALUE


def test_lines_are_counted_through_a_bom_and_crlf():
    assert parse_document("\ufeffa: 1\r\n\r\nb:\r\n  - x\r\n", "f").where(("b", 0)) == "f:4: b[0]"


@pytest.mark.parametrize(
    ("content", "line"), [(YAML.encode("utf-16"), 1), (b"a: 1\nb: \xfc", 2), (b"\xef\xbb\xbfa: 1\n\xfc", 2)]
)
def test_other_encodings_are_refused(tmp_path, content, line):
    (tmp_path / "job.yaml").write_bytes(content)
    with pytest.raises(InvalidInput, match=rf"job.yaml:{line}: not UTF-8 text; save the file as UTF-8"):
        read_source(tmp_path / "job.yaml")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InvalidInput, match=r"gone\.yaml: No such file"):
        read_source(tmp_path / "gone.yaml")


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("a: 1\nb: 2\na: 3", 3, "duplicate key 'a', first on line 1; keep one"),
        ('{"env": {\n"A": 1,\n"A": 2}}', 3, "duplicate key 'A', first on line 2; keep one"),
        ("env:\n\tA: 1", 2, "indent with spaces"),
        ("a: 1\ncommand: echo a: b", 2, "quote a value that holds ': '"),
        ("command: [echo, ${{ params.x }}]", 1, "quote a reference"),
        ('code: "C:\\code"', 1, "use single quotes"),
        ("a: 1\nb:2\nc: 3", 2, "a space after the colon"),
        ("a: 'open\nb: 2\n", 1, "check the indentation, quotes"),
        ("```yaml\na: 1\n```", 1, "remove the ``` lines"),
        ('{\n  // note\n  "a": 1\n}', 3, "a comment starts with #"),
        ('{\n  "a": 1, // note\n  "b": 1\n}', 3, "a comment starts with #"),
        ('// note\n{\n  "a": 1\n}', 3, "a comment starts with #"),
        ("a:\xa01\nb: 2", 2, "no-break space"),
        ("a: 1\n---\nb: 2", 2, "keep one in each file"),
        ("a: *.py", 1, "quote a value that starts with *"),
        ("a: &a [*a]", 1, "no anchor is named 'a'"),
        ("a: !!python/name:os.getcwd", 1, "is not supported"),
        ("a: {{ x }}", 1, "a key must be text"),
        ("<<: 3\nb: 1\nc: 2", 1, "merges mappings only"),
        ('a: "\\ud83d"', 1, "write the character itself"),
        ("a: 1\nb: \x1b", 2, "U+001B; remove it"),
        ('a: 1\nb: "x\x85y"', 2, 'write "\\u0085"'),
        ("a\0:\0", 1, "save the file as UTF-8"),
    ],
)
def test_bad_syntax_gets_the_file_the_line_and_advice(text, line, advice):
    with pytest.raises(InvalidInput, match=rf"^job\.yaml:{line}: ") as refusal:
        parse(text)
    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[1e-5, 1., .5, -3, 010, 0x1f, 0o17]", [1e-5, 1.0, 0.5, -3, 10, 31, 15]),
        ("[no, on, 2024-01-02, 1:30, 1_000, .inf]", ["no", "on", "2024-01-02", "1:30", "1_000", ".inf"]),
        ("[true, False, ~, null, '1', !!str 2]", [True, False, None, None, "1", "2"]),
        ("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}", {"a": {"x": 1, "y": 1}, "b": {"x": 1, "y": 2}}),
        ('{"<<": {"x": 1}}', {"<<": {"x": 1}}),
        ("---\na: 1\n---\n", {"a": 1}),
        ("# nothing\n", {}),
    ],
)
def test_yaml_1_2_types(text, value):
    assert json.dumps(parse(text), sort_keys=True) == json.dumps(value, sort_keys=True)


@QUICK
@given(
    st.recursive(
        st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        lambda inner: st.lists(inner | st.none()) | st.dictionaries(st.text(max_size=20), inner),
        max_leaves=8,
    ),
    st.sampled_from([{}, {"indent": 2}, {"indent": "\t"}, {"separators": (",", ":")}]),
)
def test_json_reads_as_json(value, style):
    assert json.dumps(parse(json.dumps({"a": value}, **style))) == json.dumps({"a": value})


def test_the_size_limit(tmp_path):
    (tmp_path / "job").write_text(text := "#" * MAX_FILE_BYTES)
    assert read_source(tmp_path / "job") == text
    (tmp_path / "job").write_text(text + "#")
    for read in (lambda: read_source(tmp_path / "job"), lambda: parse(text + "#")):
        with pytest.raises(TooLarge, match="2 MiB; keep scripts and data in the `code` folder"):
            read()


def test_the_depth_limit_is_the_same_for_text_and_data():
    deepest = "[" * MAX_DEPTH + "1" + "]" * MAX_DEPTH
    assert parse(deepest) == document_of(json.loads(deepest), "job").value
    with pytest.raises(InvalidInput, match="32 levels"):
        parse(f"[{deepest}]")
    with pytest.raises(InvalidInput, match="32 levels"):
        document_of([json.loads(deepest)], "job")


def aliases(first, copies, levels):
    rows = (f"a{at + 1}: &a{at + 1} [{', '.join([f'*a{at}'] * copies)}]" for at in range(levels))
    return "\n".join([f"a0: &a0 {first}", *rows])


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[" * 100_000, "flatten it"),
        (aliases("x", copies=1, levels=40), "flatten it"),
        (aliases("[]", copies=10, levels=12), "keep data in the `code` folder"),
        (aliases("x" * 50_000, copies=100, levels=1), "keep data in the `code` folder"),
    ],
    ids=["brackets", "deep aliases", "many aliases", "long aliases"],
)
def test_text_that_expands_without_bound_is_refused(text, advice):
    with pytest.raises(InvalidInput, match=rf"^job\.yaml:\d+: .*{advice}"):
        parse(text)


@pytest.mark.parametrize(
    ("text", "line"),
    [("a: [" + "0," * MAX_VALUES + "0]", 1), ("a:\r\n" + "- b: 0\r\n" * (MAX_VALUES // 2), 100_001)],
    ids=["brackets", "lines"],
)
def test_too_many_values_are_refused_before_the_slow_parser_starts(monkeypatch, text, line):
    monkeypatch.delattr("rota.spec.yaml.document.YAML")
    with pytest.raises(InvalidInput, match=rf"^job\.yaml:{line}: .*200,000 values"):
        parse(text)


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        json.dumps({"a": [1, {"b": 'c", [d'}, [], {}], "e:": None}, indent="\t"),
        "%YAML 1.2\n---\n# a, [b\n- - c # d: e\n  - &f 'g': !!str h#i\n-\n  - [j, k,]\n",
        "a: |\n  - b\n\n  c: [d, e]\nf:\n- >-\n  - g\n- h: &i\n    |\n    - j\n  k: l\n",
        "a: b, [c, d]\n  - e\n  [f, g]\nh:\n  i\n  - j\nk: http://l\n",
        "a: \"b\n- c\\\"\nd: e\"\nf: 'g''\n- h'\n",
        "a: [it's, \"b, c\", d#e, # f, g\n  &h 'i, j', {\"k\":'l, m'}, !<tag:yaml.org,2002:str> n]\n",
    ],
)
def test_the_quick_count_refuses_no_file_that_is_within_the_limit(monkeypatch, text):
    def within(value):
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return sum(1 + within(item) for item in items)

    value = parse(text)
    monkeypatch.setattr("rota.spec.yaml.document.MAX_VALUES", 1 + within(value))
    assert parse(text) == value


def test_a_file_at_the_limit_of_values_is_read(monkeypatch):
    monkeypatch.setattr("rota.spec.yaml.document.MAX_VALUES", 4)
    assert parse("a: [1, 2]") == {"a": [1, 2]}
    with pytest.raises(InvalidInput, match="values"):
        parse("a: [1, 2, 3]")


def test_data_that_expands_without_bound_is_refused():
    loop = []
    loop += [loop] * 10
    for value in (loop, [0] * MAX_VALUES):
        with pytest.raises(InvalidInput, match="more than 200,000 values"):
            document_of(value, "job")
