"""A bash script that replaces PYTHONPATH keeps Rota's folder for its programs, and notices nothing."""

import os
import subprocess
import sys

import pytest

from rota.backends import python_startup
from rota.backends.python_startup import FOLDER

SHOW = "printenv PYTHON''PATH"
UNCHANGED = r"""
echo "${_##*/} $? $#"
set -euE
trap 'echo "error $? at $LINENO"' ERR
export PYTHONPATH=$PWD
mkdir -p a/b && cd "$_" && cd "$PYTHONPATH" && ls -d $PYTHONPATH/a
false | true || :; (exit 3) | true; echo "${PIPESTATUS[*]}"
[[ abc =~ (b) ]]; PYTHONPATH=x env true; echo "${BASH_REMATCH[1]} $_ $PYTHONPATH"
PYTHONPATH=x sh -c 'exit 4' || echo "$? $(type -t sh)"
cat <<END
$PYTHONPATH
END
PYTHONPATH=x sh -c 'echo $$ >pid' & wait; [ "$(cat pid)" = $! ] && echo same process
echo in | PYTHONPATH=x cat | tr a-z A-Z
set -x; PYTHONPATH=$PYTHONPATH:y; ls -d a; PYTHONPATH=z ls -d a; echo "$PYTHONPATH"; set +x
(IFS=:; set -a; for each in $PYTHONPATH; do echo "$each"; done
PYTHONPATH=x env | grep -ci 'func\|^_rota' || :)
(PYTHONPATH=q; readonly PYTHONPATH; ls -d a; ls -d a $PYTHONPATH 2>&1 || echo $?)
(unset PYTHONPATH; ls -d a; echo "${PYTHONPATH-unset}"; exec 2>&-; echo closed; echo a.sh; echo "$_")
(set -T; trap 'echo "traced $FUNCNAME"' RETURN; traced() { :; }; traced)
inner() { :; }; outer() { trap 'echo returned' RETURN; inner; echo last; trap - RETURN; }; outer
set +E; PYTHONPATH=x sh -c 'exit 5'
"""


def run(folder, script, *, is_kept=True, flags=(), **variables):
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": FOLDER, **variables}
    env |= python_startup.keeping_variables(env, FOLDER) if is_kept else {}
    (folder / "run.sh").write_text(script)
    command = ["bash", *flags, "run.sh", "printenv", "PYTHONPATH"]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, input="")
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    "script",
    [
        'export PYTHONPATH=$(echo src); "$@"',
        'PYTHONPATH=src; exec "$@"',
        'main() { export PYTHONPATH=src; ("$@"); }; main "$@"',
        'echo PYTHONPATH=src >env.sh; . env.sh; echo "$("$@")"',
        f'PYTHONPATH=src A="b c" {SHOW} | cat',
        'A=1 PYTHONPATH=$(echo src) "$@" & wait',
        'PYTHONPATH=src exec "$@"',
        'P=/usr/bin; PYTHONPATH=src "${P}"/printenv "$2"',
        'timeout 60 env A=1 PYTHONPATH=src "$@"',
        'PYTHONPATH=src; env FROM=$PYTHONPATH/a "$@"',
        'PYTHONPATH=src; C=("$@"); for each in $PYTHONPATH/*; do "${C[@]}"; done',
        """bash -c 'PYTHONPATH=src; "$@"' - "$@" """,
    ],
)
def test_programs_get_the_folder(tmp_path, script):
    assert run(tmp_path, f"set -eu; {script}") == (0, f"{FOLDER}:src\n", "")


@pytest.mark.parametrize("is_a_folder", [True, False])
def test_a_script_behaves_as_without(tmp_path, is_a_folder):
    """A script that may take the value for a folder's name is served in another way."""
    script = (
        UNCHANGED if is_a_folder else UNCHANGED.replace("PATH/a", "PATH").replace("in $PYTHONPATH", "in a")
    )
    plain = run(tmp_path, script, is_kept=False)
    assert (plain[0], "same process" in plain[1]) == (5, True)
    assert run(tmp_path, script) == plain
    assert run(tmp_path, "echo a", flags=["-eux"]) == (0, "a\n", "+ echo a\n")


def test_the_users_own_file_is_read_and_a_last_command_takes_the_shells_place(tmp_path):
    (tmp_path / "own.sh").write_text("greet() { echo hello; }")
    script = """greet; bash -c 'sh -c "echo \\$PPID"' >parent; [ "$(cat parent)" = $$ ]"""
    assert run(tmp_path, script, BASH_ENV="$PLACE/own.sh", PLACE=str(tmp_path)) == (0, "hello\n", "")


def test_a_pythons_children_get_the_folder(tmp_path):
    (tmp_path / "parent.py").write_text(
        """
import os, subprocess
show = ["printenv", "PYTHONPATH"]
subprocess.run(show, env=dict(os.environ, PYTHONPATH="a"))
subprocess.run(show, env={"PYTHONPATH": "b"})
os.environ["PYTHONPATH"] = "c"
print(os.environ["PYTHONPATH"], flush=True)
subprocess.run(show)
del os.environ["PYTHONPATH"]
subprocess.run(show)
os.execvpe(show[0], show, dict(os.environ, PYTHONPATH="d"))
"""
    )
    _, shown, errors = run(tmp_path, f"{sys.executable} parent.py", PET_MASTER_PORT="1", ROTA_GPUS="0")
    assert (shown.replace(FOLDER, "R").split(), errors) == (["R:a", "b", "c", "R:c", "R", "R:d"], "")
