"""`python -m tscript`."""

from tscript.cli import main

main()
