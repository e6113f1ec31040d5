"""NVFlare's meta files: its rules, and what they become."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from rota.errors import InvalidInput
from rota.formats.hocon import MAX_CHARS, parse_hocon
from tests.support.foreign import real_files, real_text, translated

TWO_APPS = {"hub": ["server"], "a": ["site-1"], "b": ["Site_2"]}
EVERYWHERE = {"app": ["@ALL"]}
CAUSES = {
    "duplicate_clients": "duplicate site: site-a is listed under sag1, sag2",
    "invalid_resource_spec_data_type": "resource_spec.site-a: expected a mapping",
    "min_clients_value_range": "min_clients: expected a whole number from 1",
    "no_deployment": "deploy_map: names no site",
}


def one_site(params=None, **meta):
    """The task, what it runs, and the warnings but that for the missing apps."""
    reading, loaded = translated(meta, "meta.json", param_texts=params or {})
    task = loaded.spec.roles["main"]
    return loaded.spec, task.command.split()[4:], reading.warnings[1:]


def in_a_project(params=None, **meta):
    reading, loaded = translated(meta, "meta.json", param_texts=params or {}, overrides={"project": "study"})
    return (
        loaded.spec,
        {name: role.sites[0] for name, role in loaded.spec.roles.items()},
        reading.warnings[1:],
    )


@pytest.mark.parametrize("overrides", [{}, {"project": "study"}], ids=["one site", "project"])
@pytest.mark.parametrize("path", real_files("nvflare"), ids=lambda path: path.name)
def test_real_files(path, overrides):
    text = real_text(path)
    if path.name.startswith("INVALID-"):
        with pytest.raises(InvalidInput, match=CAUSES[path.name.split("-")[1]]):
            translated(text, path.name, overrides=overrides)
    else:
        reading, loaded = translated(text, path.name, overrides=overrides)
        assert (reading.system, loaded.spec.is_federated) == ("NVFlare", bool(overrides))
        assert f'"{loaded.spec.name}"' in text


@pytest.mark.parametrize(
    ("meta", "cause"),
    [
        ({"min_clients": 2}, "has no `deploy_map`"),
        ({"deploy_map": {}}, "deploy_map: is empty"),
        ({"deploy_map": {"a": ["@all", "server"]}}, "can name no other site"),
        ({"deploy_map": {"a": ["site-1"]}}, "deploys no app to `server`"),
        ({"deploy_map": {"a": ["server"]}}, "deploys no app to a client"),
        ({"deploy_map": {"../a": ["@ALL"]}}, "expected a name of letters"),
        ({"deploy_map": {"a": ["server", "x; id"]}}, r"deploy_map.a\[1\]: expected @ALL, or a site's name"),
        ({"deploy_map": {"a": [{"site": ["server"]}]}}, "a list under `sites` or `targets`"),
        ({"deploy_map": {"a": {"sites": ["server"], "targets": ["b"]}}}, "`sites` or `targets` alone"),
        ({"deploy_map": TWO_APPS, "min_clients": "3"}, "is 3, but deploy_map names only 2 clients"),
        ({"deploy_map": EVERYWHERE, "min_clients": 0}, "min_clients: expected a whole number"),
        ({"deploy_map": EVERYWHERE, "min_clients": 10**6}, "more than the 1,000 clients"),
        ({"deploy_map": TWO_APPS, "mandatory_clients": ["site-3"]}, "site-3 is not a client in deploy_map"),
        ({"deploy_map": TWO_APPS, "launcher_spec": {"site-1": {"dokcer": {}}}}, "did you mean 'docker'"),
        ({"deploy_map": TWO_APPS, "resource_spec": {"site-1": {"gpu": -1}}}, "resource_spec.site-1.gpu: exp"),
    ],
)
def test_what_breaks_a_rule_is_refused_with_the_cause(meta, cause):
    with pytest.raises(InvalidInput, match=cause):
        one_site(**meta)


@pytest.mark.slow
@pytest.mark.parametrize("convert", [one_site, in_a_project])
def test_no_wrong_type_gives_a_traceback(convert):
    for odd in (None, True, -1, 1.5, "", "a b", "${{", [], [None], [[]], {}, {"": {}}, {"sites": [{}]}):
        within = {"site-1": odd}, {"site-1": {"num_of_gpus": odd}}, {"site-1": {"k8s": {"image": odd}}}
        metas = [{key: odd} for key in ("name", "deploy_map", "min_clients", "mandatory_clients", "scope")]
        metas += [{key: each} for key in ("resource_spec", "launcher_spec") for each in (odd, *within)]
        for meta in (*metas, {"deploy_map": {"app": odd}}):
            with suppress(InvalidInput):
                convert(**{"deploy_map": EVERYWHERE} | meta)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("meta.yml", "name: fit\ndeploy_map:\n  app.v2: [server, {targets: [a, b]}]\nmin_clients: 2\n"),
        (
            "META.CONF",
            '\ufeffname: fit // why\r\ndeploy_map: {"app.v2": [server, a, b]}\r\nmin_clients: 2\r\n',
        ),
        ("saved.txt", '# include "x"\nname = fit\ndeploy_map {"app.v2" = [server, a, b]}\nmin_clients = "2"'),
        (
            "meta.conf",
            'name = fit\nn = 2\ndeploy_map {"app.v2" {sites = [server, a, b]}}\nmin_clients = ${n}',
        ),
    ],
)
def test_every_spelling_means_the_same(name, text):
    spec = translated(text, name)[1].spec
    assert spec.roles["main"].command.endswith(" server=app.v2 a=app.v2 b=app.v2")
    assert (spec.name, json.loads(spec.env["NVFLARE_META"])["min_clients"]) == ("fit", 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a = 1\nINCLUDE "other.conf"', "meta.conf:2: `include` is not followed"),
        ('a { include required(file("other.conf")) }', "`include` is not followed"),
        ('a = """\n#""", b { include "other.conf" }', "not valid HOCON"),
        ("name = ${PRIVATE}", "'PRIVATE' is not set in this file"),
        ("name = ${?PRIVATE}", "'PRIVATE' is not set in this file"),
        ("PRIVATE = ${PRIVATE}", "write the value out"),
        ("PRIVATE += x", "write the value out"),
        ("a { b = ${a} }", "write the value out"),
        (
            "a0 = xx\n" + "".join(f"a{n + 1} = ${{a{n}}}${{a{n}}}\n" for n in range(24)),
            "too long to refer to",
        ),
        ("a = " + "[" * 5000, "nested more than"),
        ("a = 1\nb = [@ALL]", "meta.conf:2: not valid HOCON"),
        ("#" * MAX_CHARS + "\n", "is limited to 8,192 characters"),
    ],
    ids=range(12),
)
def test_hocon_reads_nothing_but_its_own_text(text, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "the server's own")
    (tmp_path / "other.conf").write_text("name = included")
    with pytest.raises(InvalidInput, match=cause):
        parse_hocon(text, "meta.conf")


def test_hocon_is_parsed_alike_on_several_threads():
    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(lambda _: parse_hocon("a = b\nc = [d\ne]", "meta.conf").value, range(20)))
    assert values == [{"a": "b", "c": ["d", "e"]}] * 20


@pytest.mark.parametrize(
    ("meta", "params", "clients"),
    [
        ({}, {}, "site-1 site-2"),
        ({"min_clients": 3, "mandatory_clients": ["b"]}, {}, "b site-1 site-2"),
        ({"resource_spec": {"a": {}}}, {}, "a"),
        ({}, {"clients": "3"}, "site-1 site-2 site-3"),
        ({}, {"clients": "x, y"}, "x y"),
    ],
)
def test_who_all_stands_for_on_one_site(meta, params, clients):
    assert one_site(params, deploy_map=EVERYWHERE, **meta)[1] == [
        f"{n}=app" for n in f"server {clients}".split()
    ]


@pytest.mark.parametrize(
    ("clients", "cause"),
    [("site-1", "leaves out Site_2"), ("0", "gives 0"), ("other", "no app for other"), ("a b", "expected a")],
)
def test_chosen_clients_must_satisfy_the_file(clients, cause):
    with pytest.raises(InvalidInput, match=cause):
        one_site({"clients": clients}, deploy_map=TWO_APPS, mandatory_clients=["Site_2"])


def test_resources_are_each_sites_own_in_a_project_and_shared_on_one_site():
    meta = {
        "deploy_map": TWO_APPS,
        "resource_spec": {"site-1": {"num_of_gpus": 2}, "Site_2": {"docker": {"num_of_gpus": 1}}},
        "launcher_spec": {"default": {"k8s": {"image": "fl:1"}}, "Site_2": {"docker": {"image": "fl:2"}}},
    }
    spec, _, warnings = in_a_project(**meta)
    roles = [(role.code, role.image, role.resources.gpu) for role in spec.roles.values()]
    assert (roles, warnings) == ([("hub", "fl:1", 0), ("a", "fl:1", 2), ("b", "fl:2", 1)], [])
    spec, _, warnings = one_site(**meta)
    assert (spec.image, spec.roles["main"].resources.gpu) == ("fl:1", 2)
    assert [each.split(": ")[1] for each in warnings] == ["launcher_spec", "resource_spec"]


def test_clients_go_to_sites_by_name_or_by_param():
    spec, sites, _ = in_a_project({"site-1": "South"}, deploy_map=TWO_APPS, mandatory_clients=["site-1"])
    assert sites == {"server": "here", "site-1": "south", "Site_2": "site-2"}
    assert (spec.min_sites, spec.required_sites, spec.params) == (1, ["south"], {})
    with pytest.raises(InvalidInput, match="site-1 and Site_2 would both run at site-2"):
        in_a_project({"site-1": "site-2"}, deploy_map=TWO_APPS)


def test_all_stands_for_every_site_even_if_some_differ():
    spec, sites, _ = in_a_project({"server": "east"}, deploy_map=EVERYWHERE, mandatory_clients=["south"])
    assert (sites, spec.required_sites) == ({"server": "east", "all": "all"}, ["south"])
    meta = {"deploy_map": EVERYWHERE, "resource_spec": {"south": {"gpu": 1}, "west": {"gpu": 2}, "east": {}}}
    spec, sites, warnings = in_a_project(**meta)
    assert (sites, warnings) == ({"server": "here", "south": "south", "west": "west", "all": "all"}, [])
    assert [role.resources.gpu for role in spec.roles.values()] == [0, 1, 2, 0]
    assert spec.roles["all"].except_sites == ["south", "west"]
    _, sites, _ = in_a_project({"clients": "south,east"}, **meta)
    assert list(sites) == ["server", "south", "east"]


def test_once_params_place_clients_all_adds_none_at_the_servers_site():
    spec, sites, _ = in_a_project({"site-1": "south", "site-2": "east"}, deploy_map=EVERYWHERE, min_clients=2)
    assert sites == {"server": "here", "site-1": "south", "site-2": "east", "all": "all"}
    assert spec.roles["all"].except_sites == ["south", "east", "here"]


def test_nothing_is_dropped_silently():
    spec, _, warnings = one_site(
        deploy_map=TWO_APPS,
        resource_spec={"site-1": {"tpu": 1}, "site-9": {"gpu": 1}},
        custom_props={"rows": 3},
        scope="private",
        submitter_name="root",
        min_client=2,
    )
    fields = ["min_client", "resource_spec.site-1.tpu", "resource_spec.site-9", "scope", "submitter_name"]
    assert sorted(each.split(": ")[1] for each in warnings) == fields
    meta = json.loads(spec.env["NVFLARE_META"])
    assert (meta["custom_props"], meta["min_client"], "submitter_name" in meta) == ({"rows": 3}, 2, False)


def test_dockers_shm_size_is_in_binary_units():
    meta = {"deploy_map": TWO_APPS, "launcher_spec": {"site-1": {"docker": {"shm_size": "8g"}}}}
    spec, _, warnings = in_a_project(**meta)
    assert (spec.roles["site-1"].resources.shm, warnings) == (8 * 2**30, [])
    assert one_site(**meta)[0].roles["main"].resources.shm == 8 * 2**30
