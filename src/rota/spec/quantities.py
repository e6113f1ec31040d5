import math
import re
from collections import Counter
from decimal import Decimal
from typing import Any

from rota.text import quote

_QUANTITY = re.compile(
    r"(\+?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?)([KMGTPE]i|[numkMGTPE]?)"
)
_FACTORS = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}


def quantity(written: object, scale: int = 1) -> int:
    """Parses a quantity, rounding up as Kubernetes does. A `scale` of 1000 gives thousandths."""
    if not (match := _QUANTITY.fullmatch(str(written))):
        raise ValueError(f"expected an amount such as 2, 500m or 4Gi, not {quote(written)}")
    return math.ceil(Decimal(match[1]) * _FACTORS[match[2]] * scale)


def requests_of(pod: dict[str, Any]) -> dict[str, int]:
    """Returns the requests that the scheduler counts for a pod's spec. CPUs are in thousandths."""
    running: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in pod.get("initContainers") or []:
        starting |= running + _requested(container)
        if container.get("restartPolicy") == "Always":
            running += _requested(container)
    for container in pod.get("containers") or []:
        running += _requested(container)
    return dict(Counter({**(running | starting), **_requested(pod)}) + _amounts(pod.get("overhead")))


def _requested(owner: dict[str, Any]) -> Counter[str]:
    resources = owner.get("resources") or {}
    return _amounts((resources.get("limits") or {}) | (resources.get("requests") or {}))


def _amounts(written: dict[str, object] | None) -> Counter[str]:
    given = (written or {}).items()
    return Counter({name: quantity(value, 1000 if name == "cpu" else 1) for name, value in given})
