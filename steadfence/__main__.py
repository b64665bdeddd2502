"""`python -m steadfence`, by which one command starts another."""

from steadfence.cli import main

main()
