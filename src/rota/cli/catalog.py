"""Lists the commands for `rota --help`, and suggests one when a name is unknown. It imports no command."""

SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "Everyday commands": {
        "run": ("run", "Submit a job and follow its output."),
        "ls": ("ls", "List jobs, newest first."),
        "show": ("show", "Show a job's details, tasks and events."),
        "logs": ("logs", "Print a job's output."),
        "why": ("show", "Explain why a job is waiting, or why it ended."),
        "cancel": ("actions", "Stop jobs for good."),
        "download": ("download", "Download a job's outputs, code or checkpoints."),
        "console": ("console", "Open the web console in a browser."),
    },
    "Watch jobs": {
        "wait": ("logs", "Wait for jobs to end."),
        "top": ("top", "Watch the GPUs, queues and running jobs live."),
        "metrics": ("metrics", "Plot or export the metrics of one job or several."),
        "diff": ("diff", "Show what differs between jobs."),
        "tensorboard": ("tensorboard", "Open jobs in TensorBoard."),
    },
    "Change and repeat jobs": {
        "pause": ("actions", "Stop jobs until they are resumed."),
        "resume": ("actions", "Queue paused jobs again."),
        "extend": ("actions", "Give a job a longer timeout."),
        "priority": ("actions", "Change a job's priority."),
        "clone": ("run", "Run a job again, with or without changes."),
        "rerun": ("run", "Run a workflow's unsuccessful jobs again."),
        "fork": ("run", "Run a changed workflow, reusing finished jobs."),
        "rm": ("actions", "Remove jobs."),
        "restore": ("actions", "Bring back removed jobs."),
    },
    "Work inside a job": {
        "exec": ("exec", "Run a command or a shell in a running task."),
        "ssh": ("exec", "Connect to a running task with ssh."),
        "forward": ("forward", "Forward a local port to a task."),
        "url": ("forward", "Print a link to a job's web port."),
        "notebook": ("notebook", "Start JupyterLab as a job."),
    },
    "Write job files": {
        "check": ("check", "Validate a job file."),
        "convert": ("check", "Convert another system's job file to Rota's."),
        "schema": ("check", "Print the JSON Schema of job files."),
        "templates": ("templates", "List and publish shared job files."),
        "secret": ("secret", "Store passwords and keys for jobs."),
    },
    "Services": {
        "services": ("services", "List services and their URLs."),
        "scale": ("services", "Set a service's number of replicas."),
    },
    "Cluster": {
        "queues": ("queues", "List and configure queues."),
        "nodes": ("nodes", "List and drain nodes."),
        "usage": ("nodes", "Report GPU-hours and CPU-hours."),
        "du": ("disk", "Show how much disk space jobs use."),
        "simulate": ("simulate", "Replay jobs with other quotas or nodes."),
    },
    "Review others' jobs": {
        "reviews": ("reviews", "List the jobs waiting for your review."),
        "review": ("reviews", "Show what approving a job would allow."),
        "approve": ("reviews", "Let jobs under review run."),
        "reject": ("reviews", "Refuse jobs under review."),
    },
    "Work with other sites": {
        "site": ("site", "Pair this server with other organisations' servers."),
        "project": ("project", "Manage projects shared with other sites."),
        "proceed": ("actions", "Start a job without the sites still reviewing it."),
        "share": ("actions", "Choose what other sites may read of a job."),
    },
    "Your account": {
        "login": ("login", "Sign in to a shared server."),
        "logout": ("login", "Sign out."),
        "whoami": ("login", "Show your user name and roles."),
        "passwd": ("login", "Change your password."),
        "token": ("token", "Print your API token, or manage tokens for scripts."),
    },
    "Set up and administer": {
        "server": ("server", "Start and stop your personal server."),
        "doctor": ("admin", "Check the server for problems."),
        "users": ("users", "List, add and change users."),
        "organisations": ("users", "List, add and remove organisations."),
        "audit": ("users", "Show the audit log."),
        "admin": ("admin", "Back up, restore or upgrade the server."),
        "completion": ("completion", "Print a shell completion script."),
    },
}
"""Under each heading, a command's name maps to its module in `commands` and its summary."""

MODULES = {name: module for section in SECTIONS.values() for name, (module, _) in section.items()}

_SYNONYMS = {
    "run": "submit launch start create apply train sweep sbatch srun salloc qsub bsub",
    "ls": "list ps jobs get status queue history squeue sacct qstat bjobs",
    "show": "describe inspect info status get events scontrol",
    "logs": "log tail output",
    "logs -f": "follow attach watch sattach",
    "why": "explain sprio",
    "cancel": "kill stop abort terminate down scancel qdel bkill",
    "download": "cp copy scp rsync fetch pull outputs artifacts",
    "console": "dashboard ui gui web",
    "top": "htop nvtop nvidia-smi gpustat monitor stats",
    "metrics --system": "sstat",
    "metrics": "plot",
    "diff": "compare cmp",
    "pause": "stop suspend hold",
    "resume": "unpause release continue",
    "priority": "nice renice",
    "clone": "restart retry requeue resubmit",
    "rerun": "retry",
    "rm": "delete del remove prune purge clean",
    "restore": "undelete undo",
    "exec": "shell sh bash attach enter debug",
    "forward": "port-forward tunnel proxy",
    "url": "port expose",
    "notebook": "jupyter jupyterlab",
    "check": "validate lint",
    "services": "serve deploy",
    "queues": "queue quota partitions sinfo sshare",
    "nodes": "gpus show-gpus resources cluster sinfo",
    "nodes drain": "drain cordon",
    "nodes undrain": "undrain uncordon",
    "usage": "cost cost-report sreport sacct",
    "du": "df disk",
    "login": "signin auth",
    "logout": "signout",
    "passwd": "password",
    "server start": "up",
    "server status": "status",
    "doctor": "diagnose health",
    "users": "sacctmgr",
    "organisations": "orgs",
    "admin backup": "backup",
    "--help": "help",
    "--version": "version",
}
"""Each command maps to the words that users of Slurm, kubectl, Docker, SkyPilot or Ray may try for it."""


def suggestions(typed: str) -> list[str]:
    """Returns the commands that an unknown word may mean, judged by meaning first and then by spelling."""
    from difflib import SequenceMatcher

    meanings = {name: [name] for name in MODULES}
    for command, words in _SYNONYMS.items():
        for word in words.split():
            meanings.setdefault(word, []).append(command)
    typed = typed.lower()[:100]
    similarity = {word: SequenceMatcher(None, typed, word).ratio() for word in meanings}
    close = [word for word in meanings if similarity[word] >= 0.8 or _is_slip(typed, word)]
    return meanings[max(close, key=similarity.__getitem__)] if close else []


def _is_slip(typed: str, word: str) -> bool:
    """Recognises what a similarity ratio misses: a prefix, swapped letters, or one wrong letter."""
    if len(typed) != len(word):
        return len(typed) >= 3 and word.startswith(typed)
    return sorted(typed) == sorted(word) or (typed[0] == word[0] and sum(map(str.__ne__, typed, word)) == 1)
