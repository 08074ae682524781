"""How the tools write a length of time."""

_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


def duration(seconds: float) -> str:
    """To three digits, in the unit that suits it."""
    rounded = float(f"{seconds:.3g}")
    unit, scale = next((each for each in _UNITS if rounded >= each[1]), _UNITS[-1])
    return f"{rounded / scale:g} {unit}"
