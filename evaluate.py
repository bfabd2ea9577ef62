"""The same as `fantan evaluate`."""

import sys

from fantan_agents.commands import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
