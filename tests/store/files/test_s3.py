"""Files that go to S3 in parts."""

import os
import subprocess
import sys
import time

import pytest

from tests.support import needs
from tests.support.waiting import eventually

MIB = 1024**2


@pytest.fixture
def module():
    needs.module("obstore")
    from rota.store.files import s3

    return s3


@pytest.mark.parametrize(
    ("size", "part"), [(0, 5), (50_000 * MIB, 5), (50_000 * MIB + 1, 6), (5 * 1024**4, 525)]
)
def test_a_file_has_at_most_10000_parts(module, size, part):
    assert module.part_size(size) == part * MIB


def test_a_file_that_no_parts_can_carry_is_refused(module):
    with pytest.raises(OSError, match=r"larger than 48\.8 TiB"):
        module.part_size(50 * 1024**4)


@pytest.mark.slow
def test_a_large_file_goes_in_larger_parts(module, s3, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_MAX_PARTS", 2)
    bucket = module.Bucket(*s3.new_settings().values())
    (file := tmp_path / "large").write_bytes(content := os.urandom(14 * MIB + 1))
    bucket.keep({"large": file})
    assert bucket._store.head("large")["e_tag"].strip('"').endswith("-2")
    with bucket.open("large") as stored:
        assert stored.read() == content
    assert bucket.names_in("uploads") == []


@pytest.mark.slow
def test_the_parts_of_a_killed_upload_are_deleted_once_it_is_idle(module, s3, tmp_path):
    needs.module("botocore")
    from botocore.session import Session

    from rota.store.files.s3_parts import abort_idle

    url, endpoint = s3.new_settings().values()
    client, bucket = Session().create_client("s3", endpoint_url=endpoint), module.Bucket(url, endpoint)
    key = f"{url.rpartition('/')[2]}/blobs/large"

    def uploads():
        return client.list_multipart_uploads(Bucket="rota", Prefix=key).get("Uploads", [])

    def parts():
        return [client.list_parts(Bucket="rota", Key=key, UploadId=each["UploadId"]) for each in uploads()]

    with (tmp_path / "large").open("wb") as file:
        file.truncate(1024 * MIB)
    script = "import sys, pathlib, rota.store.files.s3 as s3; "
    script += "s3.Bucket(*sys.argv[1:]).keep({'blobs/large': pathlib.Path('large')})"
    with subprocess.Popen([sys.executable, "-c", script, url, endpoint]) as uploader:
        try:
            eventually(lambda: any(each.get("Parts") for each in parts()), "the first part")
        finally:
            uploader.kill()
    assert not abort_idle(bucket._store, "blobs/large", time.time() - 600)
    assert len(uploads()) == 1
    bucket.abort_uploads(idle_since=time.time() + 600)
    assert (uploads(), bucket.names_in("uploads")) == ([], [])
