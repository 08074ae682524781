"""A module to a library: `partition.py` cuts it into parts, `jobs.py` runs them on all cores, and `library.py` takes
each part through the cache, lowering and the compiler, and links them."""
