"""The same as `fantan train`."""

import sys

from fantan_agents.commands import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
