"""The benchmark's scalars as DuckDB's own Python functions. It runs each line of stdin as SQL, and prints the rows."""

import json
import sys

import duckdb


def plus(a: float, b: float) -> float:
    return a + b


def shout(text: str) -> str:
    return text.upper()


connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.create_function("plus", plus)
connection.create_function("shout", shout)
for line in sys.stdin:
    print(json.dumps([[str(value) for value in row] for row in connection.execute(line).fetchall()]), flush=True)
