"""Prints, for all the code in some modules, its table of lines and how Python itself reads it.

Each line is JSON: the table's bytes, the first line, and [instruction, line] at both ends of each
stretch. Instructions count as a frame's do, and 0 is no line.
"""

import argparse
import asyncio.base_events
import dis
import json
import sys
from types import CodeType


def stretches(code: CodeType) -> list[tuple[int, int]]:
    if sys.version_info < (3, 10):
        starts = list(dis.findlinestarts(code))
        ends = [start for start, _ in starts[1:]] + [len(code.co_code)]
        return [(at, line) for (start, line), end in zip(starts, ends) for at in (start, end - 2)]
    return [(at // 2, line or 0) for start, end, line in code.co_lines() for at in (start, end - 2)]


def describe(code: CodeType) -> None:
    table = code.co_lnotab if sys.version_info < (3, 10) else code.co_linetable
    print(json.dumps([sys.version_info[1], list(table), code.co_firstlineno, stretches(code)]))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            describe(constant)


for module in (argparse, asyncio.base_events):
    with open(str(module.__file__), "rb") as source:
        describe(compile(source.read(), "", "exec"))
