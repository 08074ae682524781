"""A module to a library. `partition.py` cuts it into parts, `compilation.py` takes each through the cache, lowering and
the compiler, `jobs.py` runs those on all cores, and `library.py` links what they made for each CPU."""
