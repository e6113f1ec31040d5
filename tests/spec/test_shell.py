"""References in shell commands, run through the real shells. `@` stands for a reference."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rota.spec.references.shell import ShellVariables

AWKWARD = [
    "a b=c",
    'it\'s "x"',
    "$HOME",
    "$(id)",
    "`id`",
    "pa$$word",
    "two\nlines",
    "",
    "  padded  ",
    "*",
    "a\\nb\\",
    "; exit 3 #",
    "EOF",
    "${{ params.x }}",
    "训练",
]
SHOW = "show() { printf '<%s>' \"$@\"; }\n"

PLACES = {
    "show @": "<@>",
    "show --x=@! @@": "<--x=@!><@@>",
    'show "a @ b"': "<a @ b>",
    "show 'a @ b'": "<a @ b>",
    "show \"it's @\" 'say \"@'": "<it's @><say \"@>",
    "show \\' @ \\\" @": "<'><@><\"><@>",
    "show $@ \"$@\" '$@'": "<$@><$@><$@>",
    "show \\@ \"\\@\" '\\@'": "<\\@><\\@><\\@>",
    'v=$$@; show "${v#$$}"': "<@>",
    'v=@; show "$v"': "<@>",
    "(show @); { show @; }": "<@><@>",
    'show "$(show @ "@" \'@\')" @': "<<@><@><@>><@>",
    'v=`show @ "@" \'@\'`; show "$v"': "<<@><@><@>>",
    'show "`show @`"': "<<@>>",
    'show "`show \\"a @\\"`"': "<<a @>>",
    'v=`show "\\`show @\\`"`; show "$v"': "<<<@>>>",
    'v=`show \\@ $@`; show "$v"': "<<\\@><$@>>",
    "v=`true # note`; show @": "<@>",
    'show "$(case a in a) show @;; (b) ;; esac) @"': "<<@> @>",
    "case @ in @) show same;; esac": "<same>",
    "case other in @) show wrong;; *) show right;; esac": "<right>",
    'show ${unset:-@} "${unset:-@}" "${unset:-"a @"}"': "<@><@><a @>",
    "show ${unset:-'@'} \"${unset:-it} @\"": "<@><it @>",
    'v=@-tail; show "${v##@}"': "<-tail>",
    "show ${unset:- #} @": "<#><@>",
    "# it's @\nshow @ # isn't @\nshow @": "<@><@>",
    "show a#@ a\\ #@ $#@": "<a#@><a #@><0@>",
    "show a \\\n# it's\nshow @": "<a><@>",
    "cat <<EOF\nit's \"@\" $(show @) `show @`\nEOF\n# it's\nshow @": 'it\'s "@" <@> <@>\n<@>',
    "cat <<-EOF\n\t[@]\n\tEOF\nshow @": "[@]\n<@>",
    "cat <<'A'; cat <<B\nit's\nA\n@\nB\nshow @": "it's\n@\n<@>",
    "show $((1 << 2)) @\nshow @": "<4><@><@>",
    "show $(( $(show @ | wc -c) * 0 ))": "<0>",
}
BASH_PLACES = {
    "show $'a\\t\\'@\\t'": "<a\t'@\t>",
    "cat <<< @; show @": "@\n<@>",
    'a=(@ "@"); a[2]=@; show "${a[0]}" "${a[1]}" "${a[2]}"': "<@><@><@>",
    "[[ other == @ ]] || show @": "<@>",
    "cat <(show @)": "<@>",
}


@pytest.fixture(scope="module", params=["bash", "sh"])
def shell(request):
    return find(request.param)


def find(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def run(shell, template, values):
    """What the template prints for each value. One shell runs them all."""
    variables = ShellVariables({f"params.v{at}": value for at, value in enumerate(values)})
    scripts = [
        variables.rewrite(template.replace("@", f"${{{{ params.v{at} }}}}")) for at in range(len(values))
    ]
    done = subprocess.run(
        [shell, "-c", SHOW + "".join(f"{script}\nprintf '\\0'\n" for script in scripts)],
        env={"PATH": os.environ["PATH"], **variables.values},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert done.stderr == b""
    return done.stdout.decode().split("\0")[:-1]


@pytest.mark.parametrize(("template", "printed"), PLACES.items(), ids=range(len(PLACES)))
def test_a_value_arrives_whole(shell, template, printed):
    assert run(shell, template, AWKWARD) == [printed.replace("@", value) for value in AWKWARD]


@pytest.mark.parametrize(("template", "printed"), BASH_PLACES.items(), ids=range(len(BASH_PLACES)))
def test_a_value_arrives_whole_in_syntax_of_bash_alone(template, printed):
    assert run(find("bash"), template, AWKWARD) == [printed.replace("@", value) for value in AWKWARD]


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    value=st.text(st.sampled_from("ab \t\n'\"`$\\(){}[]*?#;&|<>!~é"), max_size=12),
    pieces=st.lists(st.sampled_from(["@", '"@"', "'@'", '"${unset:-@}"']), min_size=1, max_size=4),
    wrappers=st.lists(st.sampled_from(['show "$(%s)"', "cat <<E#\n<$(%s\n)>\nE#\n"]), max_size=1),
)
def test_any_value_arrives_whole_however_it_is_quoted(shell, value, pieces, wrappers):
    template, printed = "show " + "".join(pieces), f"<{value * len(pieces)}>"
    for wrapper in wrappers:
        template, printed = wrapper % template, f"<{printed}>"
    assert run(shell, template, [value])[0].removesuffix("\n") == printed


@pytest.mark.parametrize("script", ["cat <<'E'\n${{ x }}\nE", 'echo "\\${{ x }}"', "echo '${{ x }}'"])
def test_an_escaped_opening_means_what_it_would_to_the_shell_alone(shell, script):
    assert run(shell, script.replace("${{", "${{ '${{' }}"), [""]) == ["${{ x }}\n"]


def test_whole_numbers_work_in_arithmetic(shell):
    assert run(shell, 'show $((@ * 2)) "$(( (@ + 1) * 2 ))"', [3, -4]) == ["<6><8>", "<-8><-6>"]


def test_whole_numbers_work_as_indexes_and_offsets():
    assert run(find("bash"), 'a=(x yz); a[@]+=w; show "${a[@]}" "${a[1]:@}"', [1]) == ["<yzw><zw>"]


@pytest.mark.parametrize("value", ["a[$(id)]", "1.5", "010", ""])
@pytest.mark.parametrize(
    "template",
    [
        "echo $((@))",
        'echo "$(( (1 + @) ))"',
        "echo $(( ${unset:-@} ))",
        "((@))",
        "for ((i = 0; i < @; i++)); do :; done",
        "echo $[@]",
        "echo ${a[@]}",
        'echo "${v:@}"',
        "echo ${v:0:@}",
        "a[@]=1",
        "cat <<E\n$((@))\nE",
    ],
)
def test_arithmetic_refuses_anything_else(template, value):
    with pytest.raises(ValueError, match="must be a whole number"):
        ShellVariables({"params.x": value}).rewrite(template.replace("@", "${{ params.x }}"))


@pytest.mark.parametrize("word", ["'E'", '"E"', "\\E"])
def test_a_quoted_heredoc_refuses_a_reference(word):
    with pytest.raises(ValueError, match="pass the value through `env`"):
        ShellVariables({"job.id": "x"}).rewrite(f"cat <<{word}\n${{{{ job.id }}}}\nE")


def test_endless_nesting_is_refused():
    with pytest.raises(ValueError, match="levels deep"):
        ShellVariables({"job.id": "x"}).rewrite("$(cat <<E\n" * 2000 + "${{ job.id }}")


def test_each_value_travels_once_and_never_in_the_script():
    variables = ShellVariables({"params.a": "one", "params.b": [1, True]})
    assert variables.rewrite("x ${{ params.a }} ${{params.b}}") == 'x "${ROTA_REF_1}" "${ROTA_REF_2}"'
    assert variables.rewrite("y ${{ params.a }} ${{ '${{' }}") == 'y "${ROTA_REF_1}" "${ROTA_REF_3}"'
    assert variables.values == {"ROTA_REF_1": "one", "ROTA_REF_2": "[1, true]", "ROTA_REF_3": "${{"}
