"""The second phase: every run-time failure becomes an explicit check, unless it is proved not to happen."""
