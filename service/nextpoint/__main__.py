"""`python -m nextpoint` is the `nextpoint` command."""

from nextpoint.cli.main import main

main()
