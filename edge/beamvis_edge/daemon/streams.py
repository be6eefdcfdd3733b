"""What the service's streams share: refusing a call, reading it, and ending one that has fallen silent."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn, TypeAlias, TypeVar

import grpc
from grpc import StatusCode

SILENCE_S = 3.0

Context: TypeAlias = grpc.aio.ServicerContext
T = TypeVar("T")


async def refuse(context: Context, code: StatusCode, message: str) -> NoReturn:
    await context.abort(code, message)
    raise AssertionError("abort raises")


async def next_request(context: Context) -> Any:
    """The agent's next message, or `None` once it has closed its side."""
    request = await context.read()
    return None if request is grpc.aio.EOF else request


async def first_request(context: Context) -> Any:
    # Without this, the first write and a refusal may both send headers, and gRPC then sends no status.
    await context.send_initial_metadata(())
    opened_s = time.monotonic()
    return await unless_silent(next_request(context), lambda: opened_s, context)


def lacks_name(context: Context, name: str) -> str | None:
    """Return a refusal if the client's certificate lacks this URI name, and otherwise `None`."""
    is_named = name.encode() in (context.peer_identities() or ())
    return None if is_named else f"the certificate lacks the URI name {name}"


async def unless_silent(work: Coroutine[Any, Any, T], heard_s: Callable[[], float], context: Context) -> T:
    """Await `work`, but end the call once the last message, at `heard_s()`, is `SILENCE_S` old.

    One timer watches the whole stream, since a timer for each message would cost as much as reading it.
    """
    task = asyncio.create_task(work)
    try:
        while (left_s := heard_s() + SILENCE_S - time.monotonic()) > 0:
            await asyncio.wait([task], timeout=left_s)
            if task.done():
                return task.result()
        await refuse(context, StatusCode.DEADLINE_EXCEEDED, f"nothing came for {SILENCE_S:g} s")
    finally:
        task.cancel()
