"""`offbeat sweep` as a Ray job; see docs/clusters.md."""

import sys

from offbeat.cli.app import main

main(["sweep", *sys.argv[1:]])
