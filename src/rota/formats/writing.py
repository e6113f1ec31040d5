import json
import re
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from rota.spec.yaml.scalars import resolve

_SHORT_ENOUGH_FOR_A_LINE = 70
_MAY_BE_BARE = re.compile(r"[\w/$.]")
"""Text that starts with any other character is quoted. The emitter handles most other cases itself."""


class _Representer(SafeRepresenter):
    def represent_data(self, data: Any) -> Any:
        if isinstance(data, str):
            return self.represent_scalar("tag:yaml.org,2002:str", data, style=_style_of(data))
        node = super().represent_data(data)
        if isinstance(data, dict | list):
            items = data.values() if isinstance(data, dict) else data
            node.flow_style = len(str(data)) < _SHORT_ENOUGH_FOR_A_LINE and all(map(_is_a_word, items))
        return node


def _style_of(text: str) -> str | None:
    if not text.replace("\n", "").replace("\t", "").isprintable() or text != text.lstrip():
        return '"'
    if "\n" in text:
        return "|"
    return None if _MAY_BE_BARE.match(text) and isinstance(resolve(text), str) else '"'


def _is_a_word(value: object) -> bool:
    return not isinstance(value, dict | list) and len(str(value).split()) == 1


def as_yaml(job: dict[str, Any]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer, yaml.width = _Representer, 1 << 24
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.indent(mapping=2, sequence=4, offset=2)
    # A round trip through JSON unshares values, which YAML would otherwise write as aliases.
    yaml.dump(json.loads(json.dumps(job)), text := StringIO())
    return text.getvalue()
