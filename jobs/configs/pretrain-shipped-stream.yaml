# The stream network inside the package. See platform/offbeat/detectors/dada/shipped/README.md.
corpus: runs/corpus
out: runs/shipped-stream
only: stream-network
workers: 1
threads: 1
