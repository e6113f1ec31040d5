"""Aborts unfinished uploads to S3. obstore cannot list them, so botocore is loaded once there are any."""

from contextlib import closing
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]
from botocore.session import Session  # type: ignore[import-untyped]
from obstore.store import S3Store


def abort_idle(store: S3Store, key: str, idle_since: float) -> bool:
    """Aborts the uploads to `key` that have sent no part since `idle_since`. Returns whether none is left."""
    config: Any = store.config
    bucket, key = config["bucket"], f"{store.prefix}/{key}" if store.prefix else key
    place = {"region_name": config.get("region", "us-east-1"), "endpoint_url": config.get("endpoint")}
    none_is_left = True
    try:
        with closing(Session().create_client("s3", **place)) as client:
            for upload in _all(client, "list_multipart_uploads", "Uploads", Bucket=bucket, Prefix=key):
                this = {"Bucket": bucket, "Key": upload["Key"], "UploadId": upload["UploadId"]}
                parts = _all(client, "list_parts", "Parts", **this)
                times = [upload.get("Initiated"), *(part["LastModified"] for part in parts)]
                if any(at and at.timestamp() >= idle_since for at in times):
                    none_is_left = False
                else:
                    client.abort_multipart_upload(**this)
    except (BotoCoreError, ClientError) as error:
        raise OSError(f"S3: cannot abort an unfinished upload: {error}") from None
    return none_is_left


def _all(client: Any, action: str, field: str, **request: str) -> list[Any]:
    return [each for page in client.get_paginator(action).paginate(**request) for each in page.get(field, [])]
