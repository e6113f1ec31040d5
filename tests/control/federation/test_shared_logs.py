"""Windows and searches of the log of a job's other site."""

import pytest

from tests.support.http import request
from tests.support.people import call
from tests.support.sites import PROJECT, Sites, agreed, approve, part_at, recorded


@pytest.mark.slow
def test_another_sites_log_is_read_anywhere_and_searched_only_once_it_is_shared(tmp_path):
    north, south = sites = Sites(tmp_path, "north", "south")
    try:
        job = approve(north.submit("echo at $ROTA_SITE; seq 5000", project=PROJECT, sites="all"), south)
        agreed(job, sites)
        path = f"/jobs/{job.id}/sites/south/logs"
        for route in ("window", "matches?text=at"):
            assert request(north, "GET", f"/api/v1{path}/{route}")[0] == 403

        call(south, "PUT", f"/jobs/{part_at(south, job).id}/shares", {"shares": ["logs"]})
        assert call(north, "GET", f"{path}/window")["lines"][-1]["text"] == "5000"
        (match,) = call(north, "GET", f"{path}/matches?text=AT")["matches"]
        window = call(north, "GET", f"{path}/window?line={match['task']}:{match['place']}&lines=2")
        assert [line["text"] for line in window["lines"]] == ["at south", "1"]
        assert "1 line with 'AT'" in str(recorded(south, north, "sent"))
    finally:
        sites.close()
