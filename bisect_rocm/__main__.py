"""Run the command line, as `python -m bisect_rocm`."""

from bisect_rocm.cli import main

main()
