"""Work that runs on Ray: the corpus, training, sweeps, fleets and the watcher's shards."""
