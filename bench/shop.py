"""The application of server.sh: each request reads an order from PostgreSQL, and renders it."""

import html
import json
import os
import random
from typing import Any, Callable

import psycopg2

database = psycopg2.connect(host="127.0.0.1", port=os.environ["PGPORT"], user="postgres")
database.autocommit = True


def read_order(number: int) -> list[tuple[str, int]]:
    with database.cursor() as cursor:
        cursor.execute("SELECT item, price FROM lines WHERE number = %s ORDER BY item", (number,))
        return list(cursor)


def render(lines: list[tuple[str, int]]) -> bytes:
    rows = [{"item": html.escape(item), "price": f"{price / 100:.2f}"} for item, price in lines]
    return json.dumps({"lines": rows, "total": sum(price for _, price in lines)}).encode()


def application(_request: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
    body = render(read_order(random.randrange(5000)))
    start_response("200 OK", [("Content-Type", "application/json")])
    return [body]
