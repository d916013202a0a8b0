"""`offbeat pretrain` as a Ray job; see docs/clusters.md."""

import sys

from offbeat.cli.app import main

main(["pretrain", *sys.argv[1:]])
