"""The third phase: loops are reordered, tiled and marked for vectors and threads."""
