"""An NVFlare job as a folder or zip: from the command line, the SDK and the API."""

import json
import shutil

import pytest

import rota
from tests.support.http import request
from tests.support.nvflare import job_folder, zipped
from tests.support.people import Person, call
from tests.support.site import finished, output


def uploaded(client, path):
    with path.open("rb") as file:
        return client._transport.upload("/code", file, filtered=False)["digest"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "given", [["fit"], ["fit.zip"], ["fit/meta.json", "--project", "study"]], ids=" ".join
)
def test_it_converts_to_a_file_that_means_the_same(local, tmp_path, given):
    zipped(job_folder(tmp_path / "fit"))
    (tmp_path / "job.yaml").write_text(local.cli("convert", *given, cwd=tmp_path).stdout)
    ours, theirs = (local.cli("check", *each, "--json", cwd=tmp_path) for each in (["job.yaml"], given))
    assert (ours.stdout, ours.stderr, theirs.stderr) == (theirs.stdout, "", "")


def test_what_is_missing_is_named(local, tmp_path):
    def refused(path, cause):
        with pytest.raises(rota.InvalidInput, match=cause):
            local.client.submit(path)

    folder = job_folder(tmp_path / "fit")
    refused(shutil.copy(folder / "meta.json", tmp_path / "fit-meta.json"), "is only the meta file")
    (folder / "trainer/config/config_fed_client.json").rename(folder / "trainer/config/other.json")
    refused(folder, r"fit/meta.json: deploy_map.trainer: .* no trainer/config/config_fed_client.json")
    shutil.rmtree(folder / "averager")
    refused(zipped(folder), r"fit.zip/fit/meta.json: deploy_map.averager: there is no app averager")
    job_folder(tmp_path / "other")
    refused(tmp_path, "holds several NVFlare jobs")
    (folder / "meta.json").unlink()
    refused(folder, "has no meta.json, meta.conf or meta.yml")
    refused(zipped(folder), "has no meta.json, meta.conf or meta.yml")
    (tmp_path / "fit.zip").write_text("text")
    refused(tmp_path / "fit.zip", "not a readable zip")


@pytest.mark.slow
def test_the_api_takes_a_tree_alone_from_whoever_stored_it(fresh, tmp_path):
    folder = job_folder(tmp_path / "fit")
    code = uploaded(fresh.client, zipped(folder))
    assert "site-2=fit/trainer" in json.dumps(call(fresh, "POST", "/previews", {"code": code}))
    assert "site-2=trainer" in fresh.cli("run", "--dry-run", folder).stdout
    assert fresh.json("ls") == []
    job = fresh.client.job(call(fresh, "POST", "/jobs", {"code": code})["job"]["id"])
    assert finished(job, "failed")["name"] == "line-fit"
    assert "needs the package nvflare" in output(job)

    other = uploaded(fresh.client, zipped(folder / "trainer"))
    for asker, body, cause in [
        (fresh, {}, "for an NVFlare job, give only `code`"),
        (fresh, {"code": other}, "code: has no meta.json"),
        (Person(fresh, "other", default="member"), {"code": code}, "upload it to /api/v1/code"),
    ]:
        for route in ("jobs", "previews"):
            status, answer = request(asker, "POST", f"/api/v1/{route}", body)
            assert (status // 100, cause in json.dumps(answer)) == (4, True), answer
