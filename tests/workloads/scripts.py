"""Runs Python code of known shapes, and says where it was by Python's own backtrace.

    scripts.py SECONDS SHAPE...

Each shape spends SECONDS, times its weight, in a function of its own. For each of those it prints
a line of JSON: the frames as [name, file, line], outermost first, and the time that it took.
"""

import asyncio
import gc
import hashlib  # noqa: F401
import json
import os
import sys
import threading
import time
from types import CodeType, FrameType, FunctionType
from typing import Callable, Iterator, Optional

SECONDS = float(sys.argv[1])


def qualified_name(code: CodeType) -> str:
    """Before 3.11 only its function knows that."""
    if hasattr(code, "co_qualname") or code.co_name.startswith("<"):
        return getattr(code, "co_qualname", code.co_name)
    return next(it.__qualname__ for it in gc.get_referrers(code) if isinstance(it, FunctionType))


def tell(seconds: float) -> None:
    frames: list[tuple[str, str, int]] = []
    frame: Optional[FrameType] = sys._getframe(1)
    while frame:
        code = frame.f_code
        name = qualified_name(code)
        frames.insert(0, (name, code.co_filename, frame.f_lineno))
        frame = frame.f_back
    line = json.dumps({"frames": frames, "seconds": seconds}) + "\n"
    os.write(1, line.encode())


# The work and the backtrace are on one line, so that all the lines can be compared.
BUSY = """
def {name}(weight=1):
    start = time.thread_time()
    while time.thread_time() - start < SECONDS * weight or tell(time.thread_time() - start): {work}
"""
ARITHMETIC = "x = 0; " + "x = (x * 3 + 1) % 1009; " * 400


def busy(name: str, work: str = ARITHMETIC) -> Callable[..., None]:
    """Makes a function, which is freed when its caller is done with it."""
    made: dict[str, Callable[..., None]] = {}
    exec(compile(BUSY.format(name=name, work=work), "<busy>", "exec"), globals(), made)
    return made[name]


def warm_up() -> None:
    """Gives a recorder on a busy machine the time to recognise this interpreter."""
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        sorted(range(10000))
    pause()


def pause() -> None:
    time.sleep(0.3)


class Handler:
    def __init__(self) -> None:
        self.serve()

    def serve(self) -> None:
        busy("in_method")()


def methods() -> None:
    Handler()


def shares() -> None:
    busy("one_part")(1)
    busy("three_parts")(3)


def callback() -> None:
    sorted([1], key=lambda weight: busy("in_callback")(weight) or 0)


def generator() -> None:
    def inner() -> Iterator[None]:
        yield None
        yield busy("in_generator")()

    def outer() -> Iterator[None]:
        yield from inner()

    for _ in outer():
        pass


def coroutine() -> None:
    async def inner() -> None:
        await asyncio.sleep(0)
        busy("in_coroutine")()

    async def outer() -> None:
        await inner()

    asyncio.run(outer())


def in_threads(*functions: Callable[..., None]) -> None:
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


BLOCK = bytes(1 << 20)


def threads() -> None:
    # Hashing releases the GIL.
    in_threads(busy("with_gil"), busy("without_gil", "hashlib.sha256(BLOCK)"))


def forked() -> None:
    if os.fork() == 0:
        busy("in_child")()
        os._exit(0)
    os.wait()


def reused() -> None:
    for number in range(4):
        busy(f"reused_{number}")()


def wide_names() -> None:
    for name in ("größe", "计算", "\U00020000"):
        busy(name)()


def recurse(depth: int = 150) -> None:
    if depth:
        recurse(depth - 1)
    else:
        busy("at_depth")()


def too_deep() -> None:
    sys.setrecursionlimit(5000)
    recurse(1500)


def sleeps() -> None:
    def sleeper() -> None:
        tell(time.sleep(SECONDS) or SECONDS)  # type: ignore[func-returns-value]

    in_threads(sleeper)


def parked() -> None:
    tell(0); sys.stdin.read()  # fmt: skip


def on_cue() -> None:
    print(flush=True)
    sys.stdin.readline()


for shape in sys.argv[2:]:
    globals()[shape]()
