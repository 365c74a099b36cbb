"""The addresses at which a room could reach this machine."""

import socket
from collections.abc import Mapping
from ipaddress import IPv4Address

import psutil

LOOPBACK = "127.0.0.1"


def local_addresses() -> dict[str, str]:
    """Each connected IPv4 address with its interface's name, private ones first. It sends no packet."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = {
        IPv4Address(one.address): name
        for name, addresses in psutil.net_if_addrs().items()
        for one in addresses
        if name in up and one.family == socket.AF_INET
    }
    usable = [address for address in found if not (address.is_loopback or address.is_link_local)]
    return {str(address): found[address] for address in sorted(usable, key=lambda one: not one.is_private)}


def likely_address(addresses: Mapping[str, str]) -> str | None:
    """The one to offer first. Among several, or for one that the internet may reach, the host must choose."""
    only = next(iter(addresses), LOOPBACK)
    return only if len(addresses) <= 1 and IPv4Address(only).is_private else None
