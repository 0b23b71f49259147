"""Turns the names that users give into ways to reach devices."""

from collections.abc import Iterable, Mapping

from device_agents.contract import DeviceSpec
from device_agents.errors import UsageError
from device_agents.options import check_spec
from orchestrator.catalogue.text import nearest
from orchestrator.config.inventory import EVERY

Inventory = Mapping[str, DeviceSpec]


def expand(names: Iterable[str], inventory: Inventory) -> list[str]:
    """Replaces each `all:TAG` with the names that carry the tag. Touches no device."""
    expanded: list[str] = []
    for name in names:
        if name.startswith(EVERY) and name not in inventory:
            tag = name.removeprefix(EVERY)
            members = tagged(tag, inventory)
            if not members:
                hint = nearest(tag, _tags(inventory)) or "`orchestrate devices` lists the tags."
                raise UsageError(f"No device in the inventory has the tag {tag!r}", hint)
            expanded += [spec.name for spec in members]
        else:
            expanded.append(name)
    return list(dict.fromkeys(expanded))


def tagged(tag: str, inventory: Inventory) -> tuple[DeviceSpec, ...]:
    return tuple(spec for spec in inventory.values() if tag.casefold() in map(str.casefold, spec.tags))


def configured(name: str, inventory: Inventory) -> tuple[DeviceSpec, ...]:
    """The devices that `name` may stand for, as far as that is known without looking for phones."""
    if name in inventory:
        return (inventory[name],)
    if name == "local" or "://" in name:
        spec = DeviceSpec(name, name)
        check_spec(spec)
        return (spec,)
    alike = tuple(spec for spec in inventory.values() if spec.name.casefold() == name.casefold())
    return alike if len(alike) == 1 else tagged(name, inventory)


def resolve(name: str, inventory: Inventory) -> tuple[DeviceSpec, ...]:
    """Any one device of the returned pool will do."""
    if pool := configured(name, inventory):
        if len(pool) > 1 and any(spec.scheme == "devicefarm" for spec in pool):
            raise UsageError(
                f"The tag {name!r} pools Device Farm with other devices",
                f"Name one of them, or use {EVERY}{name} for each.",
            )
        return pool
    from device_agents.discovery import find

    try:
        found = find(name)
    except UsageError as error:
        hint = nearest(name, ["local", *inventory, *_tags(inventory)])
        raise UsageError(error.message, f"{hint} {error.remedy}".strip()) from error
    # The inventory may say how to reach the phone that was found.
    entries = (spec for url in found.urls for spec in inventory.values() if spec.url == url)
    return (next(entries, DeviceSpec(name, found.url)),)


def _tags(inventory: Inventory) -> set[str]:
    return {tag for spec in inventory.values() for tag in spec.tags}
