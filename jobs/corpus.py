"""`offbeat corpus` as a Ray job; see docs/clusters.md."""

import sys

from offbeat.cli.app import main

main(["corpus", *sys.argv[1:]])
