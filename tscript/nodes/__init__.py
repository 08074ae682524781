"""The IR: immutable nodes, and the few routines that work on any of them."""

from tscript.nodes.attributes import *  # noqa: F403
from tscript.nodes.base import Node as Node
from tscript.nodes.expressions import *  # noqa: F403
from tscript.nodes.functions import *  # noqa: F403
from tscript.nodes.statements import *  # noqa: F403
