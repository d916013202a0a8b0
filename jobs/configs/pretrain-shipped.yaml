# The weights inside the package. See platform/offbeat/detectors/dada/shipped/README.md.
corpus: runs/corpus
out: runs/shipped
workers: 1
threads: 1
set:
  steps: 20000
  rounds: 40
