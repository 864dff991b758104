"""`python -m doeplan`."""

from doeplan.cli import main

main()
