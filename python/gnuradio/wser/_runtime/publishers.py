"""The running blocks that publish messages, so that a subscriber can stop after them.

GNU Radio stops all blocks at once, and dispatches no message that is published from `stop()`.
"""

import threading
from collections.abc import Iterable
from typing import Any

import pmt

_changed = threading.Condition()
_subscribers: dict[str, set[str]] = {}  # block aliases, by the alias of a running publisher


def register_publisher(gateway: Any, ports: Iterable[str]) -> None:
    """Record the subscribers of a starting block's output `ports`."""
    aliases = set()
    for port in ports:
        endpoints = gateway.message_subscribers(pmt.intern(port))
        aliases |= {
            str(pmt.car(pmt.nth(index, endpoints))) for index in range(pmt.length(endpoints))
        }
    with _changed:
        _subscribers[gateway.alias()] = aliases


def unregister_publisher(gateway: Any) -> None:
    with _changed:
        _subscribers.pop(gateway.alias(), None)
        _changed.notify_all()


def has_running_publisher(gateway: Any) -> bool:
    """Return whether a running block may still send a message to the block of `gateway`."""
    with _changed:
        return any(gateway.alias() in aliases for aliases in _subscribers.values())


def wait_for_publishers(gateway: Any) -> None:
    with _changed:
        _changed.wait_for(lambda: not has_running_publisher(gateway))
