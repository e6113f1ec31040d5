"""Translates an NVFlare job, which is a meta file and a folder for each app."""

import json
from importlib.resources import files
from pathlib import PurePosixPath

from rota.errors import InvalidInput
from rota.formats.nvflare import placing
from rota.formats.nvflare.meta import Deployment, Meta, read_meta
from rota.formats.translation import Translation, verbatim
from rota.text import quote

_UNSUPPORTED = {
    "scope": "no privacy policy is applied; put the filters that it stands for in the apps' configs",
    "study": "is not enforced; a Rota project says which sites take part",
    "edge_method": "Rota connects no edge devices; only those that the apps simulate take part",
    "stats_pool_config": "NVFlare's statistics of its messages are not saved",
}
_SET_BY_THE_SERVER = {
    *("job_id", "job_folder_name", "submitter_name", "submitter_org", "submitter_role", "status"),
    *("submit_time", "submit_time_iso", "start_time", "duration", "data_storage_format", "approvals"),
    *("job_deploy_detail", "schedule_count", "last_schedule_time", "schedule_history", "cloned_from"),
    *("job_clients", "result_location", "byoc"),
}


def translate(work: Translation) -> None:
    deployment = read_meta(work)
    if not work.folder:
        advice = "give the job's folder or zip, with this file in it as meta.json, meta.conf or meta.yml"
        if work.constants:
            work.refuse((), f"is only the meta file of an NVFlare job; {advice}")
        work.warn((), f"its apps were not checked; to check them, {advice}")
    work.put(("name",), deployment.meta.name or _default_name(work), ("name",))
    (placing.in_a_project if work.project else placing.on_one_site)(work, deployment)
    work.put(("env", "NVFLARE_META"), verbatim(_meta_for_the_apps(work, deployment)), ())
    if "partial_results" in work.params:
        if (given := work.params.pop("partial_results")) not in ("allow", "fail"):
            raise InvalidInput(f"--param partial_results: expected allow or fail, not {quote(str(given))}")
        work.job["env"]["NVFLARE_PARTIAL_RESULTS"] = given
    for script in ("launcher", "outages", "reconnecting", "rounds", "script_hook"):
        work.job["env"][f"NVFLARE_{script.upper()}"] = files(__name__).joinpath(f"{script}.py").read_text()


def _default_name(work: Translation) -> str:
    path = PurePosixPath(work.source.name)
    return (path.parent.name.removesuffix(".zip") if work.folder else path.stem)[:255].strip(". ") or "job"


def _meta_for_the_apps(work: Translation, deployment: Deployment) -> str:
    for key, value in deployment.whole.items():
        if key in _SET_BY_THE_SERVER:
            work.warn((key,), "is for NVFlare's server to set, so it is left out")
        elif key in _UNSUPPORTED and value:
            work.warn((key,), _UNSUPPORTED[key])
        elif key not in (*Meta.model_fields, *_UNSUPPORTED, "custom_props"):
            work.warn((key,), "means nothing to Rota, and is only passed on to the apps")
    meta = {key: value for key, value in deployment.whole.items() if key not in _SET_BY_THE_SERVER}
    meta["min_clients"] = deployment.meta.min_clients or 1
    if "mandatory_clients" in meta:
        meta["mandatory_clients"] = deployment.meta.mandatory_clients
    # As in NVFlare, a job that brings no code of its own may use only the classes on its built-in list.
    folder = work.folder
    if folder is None or not {folder.path_of(app) for app in deployment.meta.deploy_map}.isdisjoint(
        path.partition("/custom/")[0] for path in folder.paths if "/custom/" in path
    ):
        meta["byoc"] = True
    return json.dumps(meta, ensure_ascii=False, sort_keys=True)
