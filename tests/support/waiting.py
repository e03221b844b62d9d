"""Polling for a condition, with a timeout that only a hung test reaches."""

import time

TIMEOUT_S = 240


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, "the condition is still false after TIMEOUT_S"
        time.sleep(0.002)
