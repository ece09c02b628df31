"""What the reader refuses. A dump of 5,000 nodes and 150,000 pods is well inside every limit."""

FILE_BYTES = 4 * 2**30
# The API server takes no request over 3 MiB. Each item of a List is an object of its own.
OBJECT_CHARACTERS = 16 * 2**20
OBJECT_VALUES = 500_000
DEPTH = 100
# Over a whole file, aliases may stand for OBJECT_VALUES plus this many values for each one written out.
ALIAS_RATIO = 100
# Pods made from workloads, over all the input.
WORKLOAD_PODS = 500_000
