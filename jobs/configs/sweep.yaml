file: ${OFFBEAT_STORAGE}/history.csv
model: ${OFFBEAT_STORAGE}/pretrained
detector: all
trials: 12
out: ${OFFBEAT_STORAGE}/sweep
