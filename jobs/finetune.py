"""`offbeat finetune` as a Ray job; see docs/clusters.md."""

import sys

from offbeat.cli.app import main

main(["finetune", *sys.argv[1:]])
