"""What a CPU has: vector width, registers, caches and instructions, as the C compiler reports them."""

from tscript.machine.caches import Caches
from tscript.machine.records import DotProduct, Machine
from tscript.machine.targets import MINIATURE, machine_for, typical_machine

__all__ = ["MINIATURE", "Caches", "DotProduct", "Machine", "machine_for", "typical_machine"]
