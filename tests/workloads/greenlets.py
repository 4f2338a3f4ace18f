"""Two greenlets take turns with their parent, which is at another depth of C calls each time. So
what lies above them on the thread's stack keeps changing."""

import time

from greenlet import greenlet

PARENT = greenlet.getcurrent()


def spin() -> None:
    end = time.thread_time() + 0.002
    while time.thread_time() < end:
        pass


def first() -> None:
    while True:
        spin()
        PARENT.switch()


def second() -> None:
    while True:
        spin()
        PARENT.switch()


def resume(child: greenlet, depth: int) -> None:
    if depth == 0:
        child.switch()
    else:
        list(map(resume, [child], [depth - 1]))


CHILDREN = [greenlet(first), greenlet(second)]
for turn in range(200):
    resume(CHILDREN[turn % 2], (5 + turn) % 7)
