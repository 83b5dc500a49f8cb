"""`python -m gridlm`, which is how `accelerate launch -m gridlm` starts the command line."""

from gridlm.cli import main

main()
