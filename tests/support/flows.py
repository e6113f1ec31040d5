"""Workflows in few words."""


def small(**jobs):
    """Each job is a command, or a command and the jobs that it needs."""
    listed = {name: [each] if isinstance(each, str) else each for name, each in jobs.items()}
    return {
        name: {"command": each[0], "needs": [*each[1:]], "resources": {"cpu": 0.1}}
        for name, each in listed.items()
    }


def federation_of(site, group):
    return {part["name"]: site.client.job(part["id"]) for part in group.info()["jobs"]}


def states_of(group):
    return {part["name"]: part["state"] for part in group.info()["jobs"]}
