"""Small jobs in OpenPAI's formats."""

PLUGINS = "com.microsoft.pai.runtimeplugin"


def v1_role(name="main", command="true", **fields):
    return {"name": name, "command": command, "cpuNumber": 0.1, "memoryMB": 256} | fields


def v1(*roles, **fields):
    return {"jobName": "first", "image": "base", "taskRoles": list(roles) or [v1_role()]} | fields


def v2_role(*commands, gpu=0, ports=None, **fields):
    resources = {"cpu": 0.1, "memoryMB": 256, "gpu": gpu, "ports": ports}
    return {
        "dockerImage": "image",
        "commands": list(commands) or ["true"],
        "resourcePerInstance": resources,
    } | fields


def v2(image="base", **given):
    """Keywords whose values are roles name the roles."""
    roles = {name: each for name, each in given.items() if isinstance(each, dict) and "commands" in each}
    return {
        "protocolVersion": 2,
        "name": "second",
        "type": "job",
        "prerequisites": [{"name": "image", "type": "dockerimage", "uri": image}],
        "taskRoles": roles or {"main": v2_role()},
    } | {key: value for key, value in given.items() if key not in roles}
