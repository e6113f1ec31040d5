"""`rota --help`, and what an unknown command is answered with."""

import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from rota.cli import catalog
from rota.cli.main import cli


def test_help_lists_each_command_once_with_the_everyday_ones_first():
    text = CliRunner().invoke(cli, ["--help"], terminal_width=78).output
    sections = text[text.index("Everyday commands:") :].strip().split("\n\n")
    assert [section.splitlines()[0] for section in sections] == [f"{each}:" for each in catalog.SECTIONS]
    # A summary that wrapped would add a line.
    listed = [line.split()[0] for section in sections for line in section.splitlines()[1:]]
    assert listed == list(catalog.MODULES)
    assert listed[:4] == ["run", "ls", "show", "logs"]


def test_help_loads_no_command():
    script = "import sys; from rota.cli.main import main; main(); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True).stderr
    assert "rota.cli.catalog" in loaded
    assert "rota.cli.commands" not in loaded


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("submit sbatch launch SUBMIT subimt rnu", "'run'"),
        ("squeue ps list lss sl la", "'ls'"),
        ("describe shwo", "'show'"),
        ("scancel kill cancle cnacel", "'cancel'"),
        ("stop", "'cancel' or 'pause'"),
        ("status", "'ls' or 'show' or 'server status'"),
        ("sinfo", "'queues' or 'nodes'"),
        ("delete", "'rm'"),
        ("tail lgos", "'logs'"),
        ("shell", "'exec'"),
        ("cp donwload", "'download'"),
        ("cordon", "'nodes drain'"),
        ("tensor", "'tensorboard'"),
        ("organizations", "'organisations'"),
    ],
)
def test_an_unknown_command_gets_a_suggestion_by_meaning_or_spelling(typed, meant):
    for word in typed.split():
        result = CliRunner().invoke(cli, [word, "job.yaml"])
        assert result.exit_code == 2
        assert result.stderr.endswith(f"no command is named '{word}'; did you mean {meant}?\n")


@pytest.mark.parametrize("typed", ["", "x", "foo", "asdf", "banana", "frobnicate", "suite-of-nothing"])
def test_nonsense_gets_no_suggestion(typed):
    result = CliRunner().invoke(cli, [typed])
    assert result.exit_code == 2
    assert result.stderr.endswith(f"no command is named '{typed}'\n")


def test_every_suggestion_exists():
    for suggestion, words in catalog._SYNONYMS.items():
        assert catalog.MODULES.keys().isdisjoint(words.split())
        command = cli
        for word in suggestion.split():
            if word.startswith("-"):
                assert any(word in each.opts for each in command.get_params(click.Context(command)))
            else:
                command = command.get_command(None, word)
                assert command
