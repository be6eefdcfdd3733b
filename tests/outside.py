"""Outside programs, free ports and waiting."""

import os
import shutil
import socket
import time

import pytest


def need(program):
    if path := shutil.which(program):
        return path
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, timeout_s=30):
    """The condition's first true value. The time-out only ends a test that has failed."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
