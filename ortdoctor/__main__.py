"""Where the command starts. It imports nothing that a file of the user's could hide."""

import os
import sys


def main() -> None:
    """PYTHONPATH is meant for the target, so the doctor's own imports look there last."""
    home = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    given = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    if __name__ == "__main__":  # `python -m` has put the working folder first
        given += sys.path[:1]
    theirs = set(map(os.path.abspath, given)) - {home}
    sys.path.sort(key=theirs.__contains__)

    from ortdoctor import cli

    cli.main()


if __name__ == "__main__":
    main()
