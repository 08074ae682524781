"""One record for each spelling of the language. The reader and the printer ask it; they never ask which it is."""

from tscript.dialects.detection import detect
from tscript.dialects.records import CLASSIC, NATIVE, TIRX, Binding, Dialect, named

__all__ = ["CLASSIC", "NATIVE", "TIRX", "Binding", "Dialect", "detect", "named"]
