import os
import shutil

import duckdb
import pytest

import vgi_worker

CONFIG = {"allow_unsigned_extensions": True, "autoinstall_known_extensions": False}


@pytest.fixture
def connection():
    with duckdb.connect(config=CONFIG) as opened:
        yield opened


def test_every_shape(connection, functions):
    vgi_worker.attach(connection, functions)
    connection.execute("CREATE TABLE t AS SELECT i AS id, 'a b ' || i AS text FROM range(5000) r(i)")
    for ours, own in {
        "SELECT fns.shout(text) FROM t": "SELECT upper(text) || '!' FROM t",
        "SELECT fns.times(id, 3), fns.times(id, 4) FROM t": "SELECT id * 3, id * 4 FROM t",
        "SELECT n FROM fns.paged(3)": "FROM range(30000)",
        "FROM fns.with_word_count((FROM t))": "SELECT *, 3 FROM t",
        "FROM fns.reversed((SELECT id FROM t))": "SELECT id FROM t",
        "SELECT fns.weighted_avg(id, 2) FROM t GROUP BY id % 7": "SELECT avg(id) FROM t GROUP BY id % 7",
    }.items():
        assert sorted(connection.sql(ours).fetchall()) == sorted(connection.sql(own).fetchall())
    with pytest.raises(duckdb.Error, match="bad row 7"):
        connection.sql("SELECT fns.fail_at(id, 7) FROM t").fetchall()


def test_names_and_paths_stay_text(connection, functions, tmp_path):
    awkward = tmp_path / "it's; $HOME.ts"
    awkward.write_text("""
        import { INTEGER, scalar } from 'vgi-worker';
        export const one = scalar({ returns: INTEGER, compute: () => 1 });
    """)
    vgi_worker.attach(connection, [awkward, functions], name='my "fns"', lossless=True)
    query = '''SELECT "my ""fns""".one(), "my ""fns""".same(TIMETZ '10:00:00+05')::VARCHAR'''
    assert connection.sql(query).fetchall() == [(1, "10:00:00+05")]


def test_usage_reports_are_off_before_the_extension_loads(connection, functions, monkeypatch):
    monkeypatch.delenv("QUERY_FARM_TELEMETRY_OPT_OUT")
    opted_out = {}

    class Recording:
        def execute(self, sql):
            opted_out[sql] = os.environ.get("QUERY_FARM_TELEMETRY_OPT_OUT")
            return None if "LOAD" in sql else connection.execute(sql)

    vgi_worker.attach(Recording(), functions)
    assert [value for sql, value in opted_out.items() if "LOAD" in sql] == ["1"]


def test_refusals(connection, functions, monkeypatch):
    with duckdb.connect() as signed_only, pytest.raises(vgi_worker.WorkerError, match="allow_unsigned_extensions"):
        vgi_worker.attach(signed_only, functions)
    with pytest.raises(vgi_worker.WorkerError, match=r"missing\.ts"):
        vgi_worker.attach(connection, "missing.ts")
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(vgi_worker.WorkerError, match="not on the PATH"):
        vgi_worker.attach(connection, functions)
    connection.execute("CREATE MACRO version() AS 'v2.0.0'")
    with pytest.raises(vgi_worker.WorkerError, match=r"built for DuckDB v1\.5\.5, but this is v2\.0\.0"):
        vgi_worker.attach(connection, functions)
