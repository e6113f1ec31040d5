"""Reads env files. The client loads this too, because `${NAME}` means the submitter's own variable."""

import re
from collections.abc import Mapping, Sequence
from io import StringIO

from rota.errors import InvalidInput

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]{0,254}"
_COMMON_WORDS = {
    *("true", "false", "none", "null", "auto", "enabled", "disabled", "online", "offline", "default"),
    *("trace", "debug", "info", "warn", "warning", "error", "critical", "cuda", "localhost"),
    *("local", "test", "development", "staging", "prod", "production"),
}
_SHORT_NUMBER = re.compile(r"-?[0-9]{0,6}(\.[0-9]{1,8})?(e-?[0-9]{1,2})?")
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASS|PASSWORD|PASSWD|PASSCODE|PWD|PIN)(_|$)", re.IGNORECASE)


def parse_env_file(text: str, name: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the file's variables. No error quotes a line, because any line may hold a secret."""
    from dotenv.parser import parse_stream
    from dotenv.variables import Variable, parse_variables

    values: dict[str, str] = {}
    next_line = 1
    for key, value, original, is_malformed in parse_stream(StringIO(text.removeprefix("\ufeff"), None)):
        # The parser counts the blank lines before an entry as part of it.
        line = next_line + original.string.removesuffix(original.string.lstrip()).count("\n")
        next_line += original.string.count("\n")
        if key is None and not is_malformed:
            continue
        if key is None or value is None:
            raise InvalidInput(f"{name}:{line}: expected NAME=VALUE; check its `=` and its quotes")
        if not re.fullmatch(VARIABLE_NAME, key):
            raise InvalidInput(f"{name}:{line}: expected a name of letters, digits and _ before the `=`")
        parts, known = list(parse_variables(value)), {**environment, **values}
        if any(
            isinstance(each, Variable) and each.default is None and each.name not in known for each in parts
        ):
            advice = "set it, or write ${NAME:-default}"
            raise InvalidInput(f"{name}:{line}: {key} refers to a variable that is not set; {advice}")
        values[key] = "".join(part.resolve(known) for part in parts)
    return values


def needs_masking(name: str, value: str, metrics: Sequence[str] = ()) -> bool:
    """Says whether to mask a value in logs. Masking `true`, `8080` or part of a metric's name only harms."""
    if value.lower() in ("true", "false"):
        return False
    is_common = value.lower() in _COMMON_WORDS or _SHORT_NUMBER.fullmatch(value)
    return bool(_SECRET_NAME.search(name)) or not (is_common or any(value in each for each in metrics))
