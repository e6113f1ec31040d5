"""Parses self-contained HOCON. The server parses users' text, so it must read no file, URL or variable."""

import json
import re
from typing import Any

from pyhocon import ConfigException, ConfigParser
from pyhocon.config_tree import NoneValue
from pyparsing import ParseBaseException, ParserElement

from rota.errors import InvalidInput, TooLarge
from rota.spec.yaml.document import MAX_DEPTH, Document, document_of
from rota.text import quote

MAX_CHARS = 8 * 1024
_MAX_REFERENCES = 50
_MAX_REFERRED_CHARS = 2000
_COMMENT_ON_INCLUDING = re.compile(r"^[ \t]*+(#|//).*include.*", re.IGNORECASE | re.MULTILINE)
_INCLUDE = re.compile(r'include\s*+("|(url|file|package|required)\s*+\()', re.IGNORECASE)

# pyhocon sets this for each parse and then restores the old value, which would break another thread's parse.
ParserElement.set_default_whitespace_chars(" \t")


class _Parser(ConfigParser):  # type: ignore[misc]
    """Overrides the two methods in which pyhocon reads the environment."""

    @classmethod
    def _fixup_self_references(cls, config: Any, accept_unresolved: bool = False) -> None:
        pass

    @classmethod
    def _resolve_variable(cls, config: Any, substitution: Any) -> tuple[bool, Any]:
        value, name = config.get(substitution.variable, None), quote(substitution.variable)
        if value is None:
            raise ConfigException(f"{name} is not set in this file, and the environment is not read")
        if cls._find_substitutions(value) or len(str(value)) > _MAX_REFERRED_CHARS:
            raise ConfigException(f"{name} is too long to refer to, or refers onward; write the value out")
        return True, value


def parse_hocon(text: str, name: str) -> Document:
    if len(text) > MAX_CHARS or text.count("${") + text.count("+=") > _MAX_REFERENCES:
        limit = f"{MAX_CHARS:,} characters and {_MAX_REFERENCES} references"
        raise TooLarge(f"{name}: a HOCON file is limited to {limit}; write it as JSON")
    text = _COMMENT_ON_INCLUDING.sub("", text)
    if found := _INCLUDE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise InvalidInput(f"{name}:{line}: `include` is not followed; paste that file's text in its place")
    try:
        value = _plain(_Parser.parse(text))
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except ParseBaseException as error:
        advice = "check the quotes and brackets, and quote a value that holds @, * or ="
        raise InvalidInput(f"{name}:{error.lineno}: not valid HOCON; {advice}") from None
    except RecursionError:
        raise InvalidInput(f"{name}: nested more than {MAX_DEPTH} levels deep; flatten it") from None
    except Exception as error:  # pyhocon reports some mistakes with whatever Python raised.
        raise InvalidInput(f"{name}: not valid HOCON: {error}") from None
    return document_of(value, name)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        # A tree's own `items` would look each key up as a path.
        return {key.strip('"'): _plain(item) for key, item in dict.items(value)}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, NoneValue):
        return None
    return value if isinstance(value, int | float) else str(value)
