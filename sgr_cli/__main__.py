"""Run the command as `python -m sgr_cli`."""

from sgr_cli.cli import main

if __name__ == "__main__":
    main()
