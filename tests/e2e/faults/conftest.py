import sys

from support import REPOSITORY

# The tests run the benchmark's scenarios at a small size.
sys.path.append(str(REPOSITORY / "benchmarks"))
