"""Translates `gpuType` and `skuType`, which are labels that a cluster's administrator chose."""

import re

from rota.formats.openpai.roles import TaskRole
from rota.formats.translation import Translation
from rota.spec.yaml.document import KeyPath
from rota.text import quote

_PRODUCT_NAME = re.compile(
    r"(?>nvidia|tesla|geforce|quadro|gtx|rtx|titan(?:xp?|v)?|ti|super|ada|sxm\d?|pcie|nvl|hbm\d|\d{1,3}gb"
    r"|(?:g?[hb]|[kmpvtal])\d{1,4}(?:[gsm](?![a-z]))?|\d{3,4}|xp?|v|[\s_-])+",
    re.IGNORECASE,
)


def ask_for_model(work: Translation, role: TaskRole, label: str, path: KeyPath) -> None:
    work.put((*role.key, "resources", "gpu_model"), label, path)
    if not _PRODUCT_NAME.fullmatch(label):
        work.warn(
            path,
            f"{quote(label)} does not look like a GPU's model, and on Kubernetes only a node whose product "
            "name holds it will do; give a model that `rota nodes` lists, or leave it empty for any",
        )
