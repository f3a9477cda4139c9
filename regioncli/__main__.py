"""`python -m regioncli`."""

from regioncli.cli import main

main(prog_name="regioncli")
