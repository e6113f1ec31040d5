"""Recognises Open MPI's reports, which it prints between two rules, around the errors of its ranks."""

import re

_RULE = "-" * 74
_MAX_REPORT_LINES = 40
_NAMES_MPI = re.compile(r"\b(?:mpirun|mpiexec|prterun|ORTE|PRTE|MPI_ABORT|Open MPI|MCA|Primary job)\b")
_NOTICE = re.compile(
    r"\[[\w.-]+:\d+\] (?:\d+ more process|Set MCA parameter|PMIX ERROR|\[\[|\*\*\* )|Exit code: +\d"
)
RANK_FAILED = re.compile(
    r"Primary job +terminated|detected that one or more processes exited|MPI_ABORT was invoked"
)
_NO_DAEMON = re.compile(r'unable to reliably start one or more daemons|"plm_[rs]sh_agent" was set to a path')
_LOST_DAEMON = re.compile(r"RTE has lost communication with a remote daemon")


def without_reports(lines: list[str]) -> list[str]:
    """Returns the lines with each line of a report left empty."""
    kept, opened = ["" if _NOTICE.match(line) else line for line in lines], None
    for at, line in enumerate(lines):
        if not line.endswith(_RULE):
            continue
        report = [] if opened is None else lines[opened:at]
        if opened is not None and len(report) < _MAX_REPORT_LINES and any(map(_NAMES_MPI.search, report)):
            # A report may begin in the middle of a rank's line.
            kept[opened : at + 1] = [lines[opened].removesuffix(_RULE), *[""] * (at - opened)]
            opened = None
        else:
            opened = at
    return kept


def could_not_reach_a_host(lines: list[str]) -> bool:
    """Returns whether the output ends with mpirun's failure to start anything by ssh."""
    kept = without_reports(lines)
    # Each host's ssh complains by itself, so some do only after mpirun's report.
    last = max((at for at, line in enumerate(kept) if line and not line.startswith("ssh: ")), default=-1)
    # Version 5 reports a daemon that never started as one that it lost.
    is_after_ssh, ending = any(kept[last + 1 :]), lines[last + 1 :]
    return any(_NO_DAEMON.search(line) or (is_after_ssh and _LOST_DAEMON.search(line)) for line in ending)
