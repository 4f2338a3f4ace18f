"""Parses, compiles and prints some of the standard library, and says how long that took.

    python-work.py ROUNDS
"""

import argparse
import ast
import inspect
import sys
import time

source = inspect.getsource(argparse)
start = time.monotonic()
for _ in range(int(sys.argv[1])):
    compile(ast.unparse(ast.parse(source)), "argparse", "exec")
print(time.monotonic() - start)
