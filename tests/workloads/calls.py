"""Does little but call and return, in each way that Python has, so that samples catch frames that
are half made. It does so for the seconds that it is given, after a pause."""

import sys
import time
from typing import Iterator


def leaf(number: int) -> int:
    return number


def numbers() -> Iterator[int]:
    for number in range(50):
        yield leaf(number)


class Made:
    def __init__(self) -> None:
        leaf(1)


def summed() -> None:
    sum(numbers())


def looped() -> None:
    for _ in numbers():
        Made()


def mapped() -> None:
    list(map(leaf, range(50)))


time.sleep(0.3)
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    summed()
    looped()
    mapped()
