"""One table of operators: the spelling, typing rule, meaning and C of each."""

from tscript.ops.arithmetic import *  # noqa: F403
from tscript.ops.builtins import *  # noqa: F403
from tscript.ops.mathematics import *  # noqa: F403
from tscript.ops.records import *  # noqa: F403
from tscript.ops.vendor import *  # noqa: F403
