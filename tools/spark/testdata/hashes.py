"""Prints Spark's xxhash64 of each id in a JSON file, as a JSON object."""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

ids: list[str] = json.loads(Path(sys.argv[1]).read_bytes())
spark = SparkSession.builder.getOrCreate()
hashes = spark.range(1).select(*(F.xxhash64(F.lit(key)) for key in ids)).collect()[0]
print(json.dumps(dict(zip(ids, hashes, strict=True))))
