folders: ${OFFBEAT_STORAGE}/series  # a folder per domain
synthetic: 1000
out: ${OFFBEAT_STORAGE}/corpus
