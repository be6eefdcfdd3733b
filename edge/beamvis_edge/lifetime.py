"""Starting and stopping: background work, signals and systemd."""

import asyncio
import os
import signal
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any

from beamvis_edge.backoff import Backoff
from beamvis_edge.logs import FailureLog

Job = Coroutine[Any, Any, None]
WATCHDOG_INTERVAL_S = 0.25
LINGER_S = 0.25


@asynccontextmanager
async def background(*jobs: Job) -> AsyncIterator[None]:
    """Run the jobs during the block. One that fails ends the block with its error."""
    block = asyncio.current_task()
    tasks = [asyncio.create_task(job) for job in jobs]

    def interrupt(task: asyncio.Task[None]) -> None:
        if block and not task.cancelled() and task.exception():
            block.cancel()

    for task in tasks:
        task.add_done_callback(interrupt)
    try:
        yield
    finally:
        for task in tasks:
            task.remove_done_callback(interrupt)
            task.cancel()
        for result in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(result, Exception):
                raise result


async def together(*jobs: Job) -> None:
    """Run the jobs until all have ended. One that fails, or a stop, ends the rest and waits for them."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def restarting(name: str, job: Callable[[], Job]) -> None:
    """Run an endless job, and again whenever it fails, so that its failure ends no other."""
    backoff = Backoff()
    failures = FailureLog(f"{name} failed, and is started again")
    while True:
        try:
            await job()
        except Exception as failure:
            failures.add(failure)
        await backoff.wait()


def defer_hangups() -> None:
    """Keep any SIGHUP waiting until `run` can handle it. Its default is to kill the process."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])


def run(main: Job, on_hangup: Callable[[], Job] | None = None) -> None:
    """Run `main` until it ends, or until a signal cancels it and it has cleaned up."""

    async def supervise() -> None:
        loop = asyncio.get_running_loop()
        task = asyncio.create_task(main)
        hangups = set()  # These are held here, since the loop keeps only weak references to its tasks.

        def stop() -> None:
            for number in stoppers:
                # A second signal is ignored, so that it cannot cut the clean-up short.
                loop.add_signal_handler(number, lambda: None)
            task.cancel()

        def hang_up(handler: Callable[[], Job]) -> None:
            job = asyncio.create_task(handler())
            hangups.add(job)
            job.add_done_callback(hangups.discard)

        stoppers = [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, *([] if on_hangup else [signal.SIGHUP])]
        for number in stoppers:
            loop.add_signal_handler(number, stop)
        if on_hangup:
            loop.add_signal_handler(signal.SIGHUP, hang_up, on_hangup)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
        with suppress(asyncio.CancelledError):
            await task
        # gRPC's calls end a moment after their server, and print tracebacks if the loop cancels them first.
        if stragglers := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(stragglers, timeout=LINGER_S)

    asyncio.run(supervise())


def idle_worker(name: str) -> ThreadPoolExecutor:
    """One thread that takes the processor only when the links do not want it."""

    def step_back() -> None:
        if sys.platform == "linux":  # Only on Linux has a thread a priority of its own.
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)

    return ThreadPoolExecutor(1, name, initializer=step_back)


async def reassure_systemd(is_well: Callable[[], bool] = lambda: True) -> None:
    """Say that the service is ready, then feed its watchdog for as long as it is well. Never returns."""
    address, message = os.environ.get("NOTIFY_SOCKET"), b"READY=1"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
        line.setblocking(False)
        while True:
            if address and is_well():
                with suppress(OSError):
                    line.sendto(message, "\0" + address[1:] if address[0] == "@" else address)
                    message = b"WATCHDOG=1"
            await asyncio.sleep(WATCHDOG_INTERVAL_S)
