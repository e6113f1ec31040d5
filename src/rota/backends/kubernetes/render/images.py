"""Names images by digest, so that what a reviewer approved is what runs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rota.errors import InvalidInput
from rota.spec.models import NativeSpec
from rota.text import quote

_BY_DIGEST = re.compile(r".+@sha256:[0-9a-f]{64}")
_ADVICE = "write it as NAME@sha256:DIGEST, which `docker buildx imagetools inspect` or `crane digest` prints"


def pin_images(
    spec: NativeSpec, default: str | None, on_nodes: Sequence[Sequence[Sequence[str]]]
) -> NativeSpec:
    """Replaces each tag with the digest that the nodes have for it. Rota asks no registry."""
    known = [names for node in on_nodes for names in node]
    roles = {
        name: role.model_copy(update={"image": role.image and _fixed(role.image, known)})
        for name, role in spec.roles.items()
    }
    is_shared = not all(role.image for role in roles.values())
    image = _fixed(str(spec.image or default), known) if is_shared else None
    return spec.model_copy(update={"roles": roles, "image": image})


def require_digests(manifest: dict[str, Any]) -> None:
    for image in _images_in(manifest):
        if not _BY_DIGEST.fullmatch(image):
            raise InvalidInput(
                f"this job needs a review, which must cover its image {quote(image)}; {_ADVICE}"
            )


def _fixed(image: str, known: Iterable[Sequence[str]]) -> str:
    if _BY_DIGEST.fullmatch(image):
        return image
    repository, tag = _in_full(image)
    by_node = (
        [name for name in sorted(names) if name.startswith(f"{repository}@")]
        for names in known
        if f"{repository}:{tag}" in names
    )
    # One image can have several digests: its own, and that of a list of platforms.
    common = set.intersection(*digests) if (digests := [set(names) for names in by_node]) else set()
    if not common:
        cause = "the nodes do not agree on one" if any(digests) else "no node knows one"
        raise InvalidInput(
            f"this job needs a review, which must cover the digest of {quote(image)}, and {cause}; {_ADVICE}"
        )
    return min(common)


def _in_full(image: str) -> tuple[str, str]:
    """Returns the repository and tag, with the defaults that container runtimes fill in."""
    folder, _, last = image.rpartition("/")
    name, _, tag = last.partition(":")
    registry = folder.partition("/")[0]
    if not ("." in registry or ":" in registry or registry == "localhost"):
        folder = f"docker.io/{folder}".rstrip("/")
    if folder == "docker.io":
        folder += "/library"
    return f"{folder}/{name}", tag or "latest"


def _images_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("image"), str):
        yield value["image"]
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _images_in(item)
