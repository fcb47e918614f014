"""The `blocktree` command, which the wheel installs."""

import sys

from . import _native


def main() -> int:
    return _native.main(["blocktree", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
