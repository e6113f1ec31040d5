from collections.abc import Sequence

Links = tuple[tuple[int, ...], ...]
"""This matrix rates the path between each pair of a node's GPUs. Larger is faster."""


def best_linked(links: Links, free: Sequence[int], count: int) -> tuple[int, ...]:
    """Returns the best connected GPUs and, of equal sets, the one that leaves the rest best connected."""

    def grown_from(seed: int) -> list[int]:
        chosen = [seed]
        while len(chosen) < count:
            rest = (device for device in free if device not in chosen)
            chosen.append(max(rest, key=lambda device: sum(links[device][other] for other in chosen)))
        return chosen

    def merit(chosen: list[int]) -> tuple[int, int]:
        within = sum(links[one][other] for one in chosen for other in chosen if one != other)
        cut = sum(links[one][other] for one in chosen for other in free if other not in chosen)
        return within, -cut

    best = max(map(grown_from, free), key=merit)
    return tuple(sorted(best))
