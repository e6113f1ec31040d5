from typing import Any

import click

from rota import wire
from rota.cli.output.tables import inert, local_time, print_facts, print_table
from rota.spec.yaml.scalars import as_text


def print_project(info: wire.ProjectInfo) -> None:
    click.echo(f"{click.style(inert(info['name']), bold=True)}: {info['standing']}")
    facts = {
        "About": info["description"],
        "Host": info["host"],
        "Queue": info["queue"],
        "Unix user": info["unix_user"],
        "Members": ", ".join(info["members"]),
        "Shares": ", ".join(info["shares"]),
        "Secrets": ", ".join(info["secrets"]),
    }
    grants = info["grants"]
    if grants["unconfined"]:
        facts["Others' jobs"] = "are not confined"
    else:
        read = sorted({*info["bound_paths"], *grants["read"]} - {*grants["write"]})
        facts["Others' jobs"] = f"are confined, {'with' if grants['network'] else 'without'} the network"
        facts |= {"They read": ", ".join(read), "They write": ", ".join(grants["write"])}
    print_facts(facts)
    sites = {site["name"] or "this one": site for site in info["sites"]}
    tables: dict[tuple[str, ...], list[Any]] = {
        ("SITE", "STATE", "LINK"): [
            (
                name,
                site["standing"],
                "this site" if site["is_here"] else "linked" if site["is_linked"] else "",
            )
            for name, site in sites.items()
        ],
        ("SITE", "VARIABLE", "ACCESS", "BOUNDS", "VALUE"): [
            (name, key, each["access"], bounds_in_words(each["bounds"]), as_text(each["value"]))
            for name, site in sites.items()
            for key, each in site["variables"].items()
        ],
        ("STANDING APPROVAL", "JOB", "BY", "SINCE", "NAME"): [
            (each["digest"][:16], each["job"], each["reviewer"], local_time(each["at"]), each["name"])
            for each in info["approvals"]
        ],
    }
    for header, rows in tables.items():
        if rows:
            click.echo()
            print_table(header, rows)


def reach_in_words(reach: wire.Reach) -> list[str]:
    if reach["confined_by"] is None:
        return ["all that a job of this site's own could: it is not confined"]
    programs = "its image and volumes" if reach["confined_by"] == "pods" else "this machine's programs"
    return [
        f"{programs}, and its own folders",
        *(f"{path}, to read" for path in reach["read"]),
        *(f"{path}, to read and write" for path in reach["write"]),
        "the network" if reach["network"] else "its own tasks and the tunnel, and no other network",
    ]


def bounds_in_words(bounds: dict[str, Any]) -> str:
    if bounds.get("choices"):
        return f"one of {', '.join(map(as_text, bounds['choices']))}"
    if bounds.get("type") == "string":
        return f"text of up to {bounds.get('max', 256)} characters"
    limits = (f" {word} {bounds[key]}" for key, word in (("min", "from"), ("max", "to")) if key in bounds)
    return str(bounds.get("type", "")) + "".join(limits)
