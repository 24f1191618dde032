"""Run an exported model on a data frame, in each engine. Null comes back as -1."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import onnx
import onnxruntime
import psycopg

from skfair.export import to_onnx, to_sql

TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION", "O": "TEXT"}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame, table="people"):
        """Store the frame, after a column `id` of its positions."""
        frame = frame.reset_index(drop=True).reset_index(names="id")
        columns = [f"{quote(c)} {TYPES[t.kind]}" for c, t in frame.dtypes.items()]
        run, table = self.connection.execute, quote(table)
        run(f"DROP TABLE IF EXISTS {table}")
        run(f"CREATE TABLE {table} ({', '.join(columns)})")
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        if self.dialect == "duckdb":
            self.connection.register("loaded", frame)
            run(f"INSERT INTO {table} SELECT * FROM loaded")
        elif self.dialect == "sqlite":
            marks = ", ".join("?" * len(columns))
            self.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        else:
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def labels(self, query):
        rows = self.connection.execute(
            f"SELECT COALESCE(cluster, -1) FROM ({query}) AS labelled ORDER BY id"
        )
        return np.array(rows.fetchall()).ravel()

    def predict(self, model, frame, table="people", **names):
        self.load(frame, table)
        draw = "draw" if "draw" in frame else None
        return self.labels(
            to_sql(model, table=table, dialect=self.dialect, draw=draw, **names)
        )


class Runtime:
    def session(self, model, **names):
        exported = to_onnx(model, **names)
        onnx.checker.check_model(exported, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(exported.SerializeToString(), options)

    def feed(self, session, frame):
        def column(name, is_text):
            if name == "X":
                return frame.filter(regex=r"^x\d+$").to_numpy(float)
            if is_text:
                return frame[name].astype(object).fillna("").to_numpy()
            return frame[name].to_numpy(float)

        return {
            x.name: column(x.name, "string" in x.type) for x in session.get_inputs()
        }

    def predict(self, model, frame, table=None, **names):
        session = self.session(model, **names)
        return session.run(["cluster"], self.feed(session, frame))[0]


def find_postgres():
    """The folder of PostgreSQL's server, or None. Debian keeps it off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    server = shutil.which("postgres") or next(reversed(debian), None)
    return server and Path(server).resolve().parent


@contextmanager
def postgres_server():
    """Connect to a new server, which listens only on a socket in a temporary folder."""
    programs = find_postgres()
    with tempfile.TemporaryDirectory() as folder:
        how = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            how["user"] = "nobody"
        options = [
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        subprocess.run([programs / "initdb", "data", *options], check=True, **how)
        settings = ["-D", "data", "-k", folder, "-h", "", "-p", "5432", "-F"]
        settings += ["-c", "log_min_messages=fatal"]
        with subprocess.Popen([programs / "postgres", *settings], **how) as server:
            try:
                with _connect(folder, server) as connection:
                    yield connection
            finally:
                server.terminate()


def _connect(folder, server):
    address = {"host": folder, "port": 5432, "user": "test", "dbname": "postgres"}
    deadline = time.monotonic() + 60
    while True:
        try:
            return psycopg.connect(**address, autocommit=True)
        except psycopg.OperationalError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


@contextmanager
def open_engine(name):
    if name == "onnx":
        yield Runtime()
        return
    connect = {
        "sqlite": lambda: closing(sqlite3.connect(":memory:")),
        "duckdb": lambda: duckdb.connect(config={"threads": 1}),
        "postgres": postgres_server,
    }
    with connect[name]() as connection:
        yield Database(name, connection)
