"""Our functions in Spark, beside the same ones in Python: `npm run bench:spark`. It fails if a target is missed."""

import statistics
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pyarrow as pa
from cluster import EXECUTORS, cluster
from pyspark.sql import functions as F

from vgi_worker.spark import register

FUNCTIONS = Path(__file__).parents[2] / "fixtures/python/functions.ts"
TEXT_ROWS = 4_000_000
SALES_ROWS = 2_000_000
GROUPS = 100_000
PATIENCE_SECONDS = 120


def shout(text):
    return text.upper() + "!"


def shout_all(texts: pa.Array) -> pa.Array:
    return pa.array([shout(text) for text in texts.to_pylist()])


def weighted_avg(rows: pd.DataFrame) -> pd.DataFrame:
    shop, price, qty = (rows[name].to_numpy() for name in ["shop", "price", "qty"])
    return pd.DataFrame({"shop": shop[:1], "avg": price @ qty / qty.sum()})


def measure(title, expected, contenders, *, rounds, warm_up_rows):
    """Each contender makes a DataFrame from a number of rows. They take turns, after a run that is not timed."""
    size, checksum = expected
    seconds = {name: [] for name in contenders}
    for make in contenders.values():
        checksum_of(make(warm_up_rows))
    for _ in range(rounds):
        for name, make in contenders.items():
            seconds[name].append(timed(make, size, checksum))
    print(f"{title}, median of {rounds}")
    for name, runs in seconds.items():
        spread = "stopped unfinished" if max(runs) >= PATIENCE_SECONDS else f"{min(runs):.2f} to {max(runs):.2f}"
        print(f"  {name:24} {statistics.median(runs):6.2f} s   ({spread})", flush=True)
    ours, *others = map(statistics.median, seconds.values())
    return min(others) / ours


def timed(make, size, checksum):
    start = time.perf_counter()
    frame = make(size)
    stopper = threading.Timer(PATIENCE_SECONDS, frame.sparkSession.sparkContext.cancelAllJobs)
    stopper.start()
    try:
        assert checksum_of(frame) == checksum
    except Exception:
        if time.perf_counter() - start < PATIENCE_SECONDS:
            raise
    finally:
        stopper.cancel()
    return time.perf_counter() - start


def checksum_of(frame):
    return frame.select(F.sum(F.hash(*frame.columns).cast("long"))).first()[0]


def text_scalar(spark):
    def texts(count):
        return spark.range(count, numPartitions=2 * EXECUTORS).selectExpr("concat('customer number ', id) AS text")

    by_row, by_batch = F.udf(shout, "string", useArrow=True), F.arrow_udf(shout_all, "string")
    expected = TEXT_ROWS, checksum_of(texts(TEXT_ROWS).selectExpr("concat(upper(text), '!') AS text"))
    contenders = {
        "vgi-worker": lambda count: texts(count).selectExpr("shout(text) AS text"),
        "udf(useArrow=True)": lambda count: texts(count).select(by_row("text").alias("text")),
        "arrow_udf": lambda count: texts(count).select(by_batch("text").alias("text")),
    }
    # After a small warm-up, whichever ran first would pay for compiling the JVM code that they all share.
    return measure(f"A text scalar, {TEXT_ROWS:,} rows", expected, contenders, rounds=9, warm_up_rows=TEXT_ROWS)


def custom_aggregate(spark, fns):
    def sales(count):
        rows = spark.range(count, numPartitions=2 * EXECUTORS)
        return rows.selectExpr(f"id % {GROUPS} AS shop", "double(id % 997) AS price", "double(id % 7 + 1) AS qty")

    own = sales(SALES_ROWS).groupBy("shop").agg(F.expr("sum(price * qty) / sum(qty) AS avg"))
    contenders = {
        "vgi-worker": lambda count: fns.aggregate(sales(count), by="shop", avg=("weighted_avg", "price", "qty")),
        "applyInPandas": lambda count: sales(count).groupBy("shop").applyInPandas(weighted_avg, own.schema),
    }
    title = f"A custom aggregate, {SALES_ROWS:,} rows in {GROUPS:,} groups"
    return measure(title, (SALES_ROWS, checksum_of(own)), contenders, rounds=1, warm_up_rows=2000)


def main():
    with cluster() as spark:
        fns = register(spark, FUNCTIONS)
        ratios = {"text scalar": (text_scalar(spark), 0.8), "custom aggregate": (custom_aggregate(spark, fns), 1)}
    for name, (ratio, target) in ratios.items():
        print(f"{name}: {ratio:.2f} times the speed of the fastest in Python. The target is {target}")
    return any(ratio < target for ratio, target in ratios.values())


if __name__ == "__main__":
    sys.exit(main())
