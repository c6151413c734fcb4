"""A host's side of handing an image over: through a registry, or as one file that the controller carries.

The carrying is in the action plugin runtime_image. It logs in without privilege, hence the modes here.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..runtime import store
from ..runtime.commands import Commands
from . import engine, images
from .workshop import Image, Workshop, require_checksum, sha256

Result = dict[str, Any]


def find(plan: Mapping[str, Any], commands: Commands, request: str) -> Result:
    found = engine.find(*engine.candidates(plan))
    held = images.held(images.workshop(plan, commands, found), request) if found else []
    return {"changed": False, "image": asdict(held[0]) if held else None}


def offer(shop: Workshop, image: Image, parcel: Mapping[str, Any]) -> Result:
    if registry := shop.plan["runtime"]["registry"]:
        shop.push(image, f"{registry}:{image.id}")
        return {"changed": True, "parcel": {"address": f"{registry}:{image.id}"}}
    file, digest = shop.pack(image)
    return {"changed": False, "parcel": {"file": str(file), "sha256": digest, "size_bytes": file.stat().st_size}}


def take(shop: Workshop, image: Image, parcel: Mapping[str, Any]) -> Result:
    """Gives the runtime, or else an `inbox` for the parcel's file, and then the runtime when called with that."""
    changed = image not in images.held(shop, image.request)
    if changed and not shop.has(image):
        if "inbox" in parcel:
            require_checksum("The file that arrived", sha256(Path(parcel["inbox"])), parcel["sha256"])
            shop.unpack(image, Path(parcel["inbox"]))
        elif "address" in parcel:
            shop.require_room(image)
            shop.pull(image, parcel["address"])
        else:
            shop.require_room(image)
            # Nobody can list the directory, so only whoever is told this name can write to it.
            inbox = shop.open_scratch(image.id, parcel["size_bytes"]) / secrets.token_hex(16)
            inbox.touch()
            inbox.chmod(0o622)
            return {"changed": False, "inbox": str(inbox)}
    if changed:
        images.record(shop, image)
    runtime = images.as_runtime(shop, image.id, shop.reference(image))
    images.try_out(shop, runtime)
    return {"runtime": {**runtime, "present": True}, **store.report(shop.home(image), "absent", changed)}


def tidy(shop: Workshop, image: Image, parcel: Mapping[str, Any]) -> Result:
    shop.clear_scratch(image.id)
    return {"changed": False}


STEPS: dict[str, Callable[[Workshop, Image, Mapping[str, Any]], Result]] = {"offer": offer, "take": take, "tidy": tidy}
