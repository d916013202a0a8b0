"""`offbeat serve` as a Ray job; see docs/clusters.md."""

import sys

from offbeat.cli.app import main

main(["serve", *sys.argv[1:]])
