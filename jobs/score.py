"""`offbeat score` as a Ray job; see docs/clusters.md."""

import sys

from offbeat.cli.app import main

main(["score", *sys.argv[1:]])
