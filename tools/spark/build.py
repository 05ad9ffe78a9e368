"""Builds a Trawl release on Spark: spark-submit build.py -c trawl.yaml [NAME...]

Spark only moves rows. The trawl binary reads the files, builds the parts and
publishes, in the steps that docs/large-builds.md describes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from pyspark import Broadcast, SparkFiles, TaskContext
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F

# Rows cross from Python to the JVM in blocks of about this size.
BLOCK_BYTES = 256 << 10


@dataclass(frozen=True)
class Tasks:
    """What executors run. Either task may run twice, also at the same time."""

    binary: str
    parts: int
    jobs: "Broadcast[list[str]]"

    def read(self, task: tuple[int, int]) -> Iterator[tuple[int, str]]:
        """Yields the lines of one file of a table, in blocks."""
        table, file = task
        with self.step("read", table, file) as (stdin, stdout):
            stdin.close()
            while block := stdout.read(BLOCK_BYTES) + stdout.readline():
                yield table, block.decode().removesuffix("\n")

    def part(self, partition: int, rows: Iterable[Row]) -> Iterator[bytes]:
        """Stores one part, and yields its description."""
        with self.step("part", *divmod(partition, self.parts)) as (stdin, stdout):
            stdin.writelines(f"{row[0]}\n".encode() for row in rows)
            stdin.write(b"\n")
            stdin.close()
            yield stdout.read()

    @contextmanager
    def step(
        self, name: str, table: int, number: int
    ) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Runs a step on a table's job, and fails with its message if it does."""
        task = TaskContext.get()
        assert task
        shipped = SparkFiles.get(os.path.basename(self.binary))
        binary = shipped if os.path.isfile(shipped) else self.binary
        # Spark removes this folder even if the task is killed.
        root = SparkFiles.getRootDirectory()
        with (
            tempfile.TemporaryDirectory(dir=root) as scratch,
            tempfile.TemporaryFile(dir=scratch) as log,
        ):
            process = subprocess.Popen(
                [binary, "step", name, str(number)],
                bufsize=BLOCK_BYTES,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, "TMPDIR": scratch, "GOMAXPROCS": str(task.cpus())},
            )
            assert process.stdin and process.stdout
            try:
                # The pipe breaks when trawl gives up early, and its log says why.
                with suppress(BrokenPipeError):
                    process.stdin.write(f"{self.jobs.value[table]}\n".encode())
                    yield process.stdin, process.stdout
                status = process.wait()
            finally:
                process.kill()
                process.wait()
            if status != 0:
                log.seek(0)
                message = log.read().decode(errors="replace").strip()
                raise RuntimeError(message or f"trawl step {name} ended with {status}")


def part_of(key: Column, parts: int) -> Column:
    """A file's report has no key, and travels with part 0."""
    return F.when(F.length(key) > 0, F.pmod(F.xxhash64(key), F.lit(parts))).otherwise(0)


def arrange(blocks: DataFrame, tables: int, parts: int) -> DataFrame:
    """Gives each part of each table one partition, with its lines in source order."""
    lines = blocks.select("table", F.explode(F.split("block", "\n")).alias("line"))
    cells = F.split("line", "\t")
    key = F.unbase64(cells[0])
    partition = (F.col("table") * parts + part_of(key, parts)).cast("int")
    return (
        lines.repartitionById(tables * parts, partition)
        .sortWithinPartitions(cells[1].cast("long"), cells[2].cast("long"))
        .select("line")
    )


def make_parts(binary: str, plan_line: bytes) -> list[bytes]:
    plan = json.loads(plan_line)
    jobs, parts = plan["jobs"], plan["parts"]
    if not jobs:
        return []
    files = [(t, file) for t, job in enumerate(jobs) for file in range(job["files"])]
    with SparkSession.builder.appName("trawl build").getOrCreate() as spark:
        context = spark.sparkContext
        tasks = Tasks(binary, parts, context.broadcast([json.dumps(j) for j in jobs]))
        read = context.parallelize(files, len(files)).flatMap(tasks.read)
        blocks = spark.createDataFrame(read, "table int, block string")
        lines = arrange(blocks, len(jobs), parts)
        made: list[bytes] = lines.rdd.mapPartitionsWithIndex(tasks.part).collect()
    return made


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Does what trawl build does, on Spark.", allow_abbrev=False
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="as in trawl build")
    parser.add_argument("-c", "--config", default="trawl.yaml", metavar="FILE")
    parser.add_argument(
        "--as-of", action="append", default=[], metavar="TIME", help="as in trawl build"
    )
    parser.add_argument("--keep-updates", action="store_true", help="as in trawl build")
    parser.add_argument("--force", action="store_true", help="as in trawl build")
    parser.add_argument(
        "--trawl",
        default="trawl",
        metavar="PATH",
        help="the binary; executors prefer one of that name sent with --files",
    )
    return parser.parse_intermixed_args()


def main() -> int:
    args = parse_arguments()
    step = [args.trawl, "step", f"--config={args.config}"]
    flags = [f"--force={args.force}", f"--keep-updates={args.keep_updates}"]
    flags += [f"--as-of={as_of}" for as_of in args.as_of]
    try:
        plan = subprocess.check_output([*step, *flags, "--", "plan", *args.names])
    except subprocess.CalledProcessError as refusal:
        return refusal.returncode
    except OSError as error:
        sys.exit(f"cannot run {args.trawl}: {error.strerror}; name it with --trawl")
    made = b"".join([plan, *make_parts(args.trawl, plan)])
    return subprocess.run([*step, "publish"], input=made, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
