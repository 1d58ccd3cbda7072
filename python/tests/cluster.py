"""A standalone Spark cluster on loopback, for the tests and the benchmark."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyspark
from pyspark.sql import SparkSession

EXECUTORS = 2
START_SECONDS = 600
EXIT_SECONDS = 60


@contextmanager
def cluster(java_options=""):
    """The master and its two workers run in the driver's JVM. Each executor is a JVM of its own, with one core."""
    environment = {
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "PYSPARK_PYTHON": sys.executable,
    }
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, environment, SPARK_LOCAL_DIRS=scratch):
        config = {
            "spark.driver.extraJavaOptions": java_options,
            "spark.executor.extraJavaOptions": java_options,
            "spark.network.timeout": "600s",
            "spark.python.authenticate.socketTimeout": "600s",
            "spark.sql.shuffle.partitions": "4",
            "spark.sql.warehouse.dir": scratch,
            "spark.task.maxFailures": "2",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.worker.timeout": "600",
        }
        spark = SparkSession.builder.master(f"local-cluster[{EXECUTORS},1,1024]").config(map=config).getOrCreate()
        jvm = spark.sparkContext._gateway.proc
        try:
            wait_for_executors(spark)
            yield spark
        finally:
            try:
                spark.stop()
            finally:
                end(jvm)


def end(jvm):
    # The JVM exits when its input ends.
    jvm.stdin.close()
    try:
        jvm.wait(EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        jvm.kill()
        jvm.wait()


def wait_for_executors(spark):
    deadline = time.monotonic() + START_SECONDS
    while spark.sparkContext._jsc.sc().getExecutorIds().size() < EXECUTORS:
        if time.monotonic() > deadline:
            raise TimeoutError("Spark's executors did not start")
        time.sleep(0.2)
