"""Work that runs on Ray: the corpus, training and sweeps."""
