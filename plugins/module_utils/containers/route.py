"""One image for all hosts that ask for the same build, and who is to get it from whom."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def route(holdings: Mapping[str, Mapping[str, Any] | None], me: str) -> dict[str, Any]:
    """The image that most hosts serve wins; failing that, the one that most hold. Ties go to the earlier host.

    A holding has `request`, `image` (None if the host has none) and `serves`. Gives that `image` and a `holder` of it,
    both None if nobody has one, and the `takers`, who lack it. The first of those arranges things for all.
    """
    request = (holdings[me] or {})["request"]
    peers = {host: each for host, each in holdings.items() if each and each["request"] == request}

    def standing(host: str) -> tuple[int, int]:
        alike = [each for each in peers.values() if each["image"] == peers[host]["image"]]
        return sum(each["serves"] for each in alike), len(alike)

    holder = max((host for host, each in peers.items() if each["image"]), key=standing, default=None)
    image = peers[holder]["image"] if holder else None
    takers = [host for host, each in peers.items() if not image or each["image"] != image]
    return {"image": image, "holder": holder, "takers": takers}
