"""`python -m wser`, for a checkout that is not installed."""

from wser.cli import main

main()
