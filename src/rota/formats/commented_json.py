import json
import re
from dataclasses import dataclass, field
from typing import Any

from rota.errors import InvalidInput
from rota.spec.yaml.document import MAX_DEPTH, Document, document_of

# Each alternative matches even if it is never closed, so that no text is scanned twice.
_STRING = r'"(?:\\.|[^"\\])*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])", re.DOTALL)
_OPENING = re.compile(r"(?:\s|//[^\n]*|/\*.*?\*/)*+[\[{]", re.DOTALL)


def looks_like_json(text: str) -> bool:
    return bool(_OPENING.match(text))


@dataclass
class JsonDocument(Document):
    repeated: list[str] = field(default_factory=list)
    """A mapping has these keys twice with different values. The other systems take the last."""


def parse_json(text: str, name: str) -> JsonDocument:
    repeated: list[str] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        last = dict(pairs)
        repeated.extend(key for key, value in pairs if value is not last[key] and value != last[key])
        return last

    for unwanted in (_COMMENT, _LAST_COMMA):
        text = unwanted.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    try:
        value = json.loads(text, strict=False, object_pairs_hook=mapping)
        # Half of a surrogate pair parses, but cannot be stored.
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except json.JSONDecodeError as error:
        raise InvalidInput(f"{name}:{error.lineno}: not valid JSON: {error.msg.lower()}") from None
    except RecursionError:
        raise InvalidInput(f"{name}: nested more than {MAX_DEPTH} levels deep; flatten it") from None
    except ValueError:
        raise InvalidInput(f"{name}: holds NaN, Infinity, or a number or \\u escape out of range") from None
    return JsonDocument(name, document_of(value, name).value, repeated=repeated)
