"""`python -m latchwork` is the `latchwork` command."""

from latchwork.cli.main import main

if __name__ == "__main__":
    main()
