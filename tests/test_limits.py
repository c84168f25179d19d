"""YAML that would exhaust the stack or the memory."""

import pytest

from cuorl_lightning.cli import main
from cuorl_lightning.config.document import DEEPEST, parse_yaml
from cuorl_lightning.errors import UserError


def doubling(levels, form):
    return (
        "{a0: &a0 {x: 1}, "
        + ", ".join(f"a{n + 1}: &a{n + 1} " + form.replace("@", f"*a{n}") for n in range(levels))
        + "}"
    )


EXCESSES = {
    "lists": ("[" * 5000 + "]" * 5000, "more than 32 levels"),
    "mappings": ("{a: " * 5000 + "}" * 5000, "more than 32 levels"),
    "unclosed": ("[" * 5000, "more than 32 levels"),
    "after a tab": ("[\t" + "[" * 5000, "more than 32 levels"),
    "in quotes": ("{a: '" + "[" * 5000 + "]" * 5000 + "'}", "more than 32 levels"),
    "a chain of aliases": (doubling(2000, "[@]"), "more than 32 levels"),
    "itself": ("&a [1, {b: *a}]", "&a contains itself"),
    "merged with itself": ("&a {<<: *a}", "&a contains itself"),
    "aliases": (doubling(9, "[@, @, @, @, @, @, @, @, @]"), "over 250,000 characters"),
    "merges": (doubling(9, "{<<: [@, @, @, @, @, @, @, @, @]}"), "over 250,000 characters"),
    "repeated text": (f"[&a {'x' * 9000}{', *a' * 100}]", "over 250,000 characters"),
}
excesses = pytest.mark.parametrize(("text", "message"), EXCESSES.values(), ids=EXCESSES)


@excesses
def test_a_document_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        parse_yaml(text.encode())


def test_ordinary_aliases_and_nesting_pass():
    assert parse_yaml("{a: &a {x: '[y'}, b: {<<: *a}, c: *a}") == {name: {"x": "[y"} for name in "abc"}
    assert str(parse_yaml("[" * DEEPEST + "]" * DEEPEST)) == "[" * DEEPEST + "]" * DEEPEST


@pytest.mark.parametrize("text", ["a: !!bool maybe", "a: !!timestamp x", "a: !!int x", "a: *b", b"a: \xff"])
def test_other_bad_yaml_gets_one_line(text):
    with pytest.raises(UserError, match=r"^[^\n]+$"):
        parse_yaml(text)


@excesses
@pytest.mark.parametrize(
    "arguments",
    [("inspect", "@"), ("inspect", "a.csv", "--columns", "@"), ("fit", "--model.hidden=@"), ("sweep", "--set", "@")],
)
def test_an_option_is_refused(arguments, text, message):
    with pytest.raises(SystemExit, match=f"^Error: (--[a-z.]+|An argument): .*{message}"):
        main([argument.replace("@", text) for argument in arguments])


@pytest.mark.parametrize("option", ["--model", "--data", "--trainer"])
def test_a_file_given_for_an_option_is_refused(option, tmp_path):
    text, message = EXCESSES["mappings"]
    (tmp_path / "deep.yaml").write_text(text)
    with pytest.raises(SystemExit, match=message):
        main(["fit", "--config=td3bc", option, str(tmp_path / "deep.yaml")])
