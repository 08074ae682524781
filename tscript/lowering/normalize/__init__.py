"""The first phase: threads, blocks and views become plain loops over plain buffers."""
