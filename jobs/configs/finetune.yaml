files: ${OFFBEAT_STORAGE}/history.csv
model: ${OFFBEAT_STORAGE}/pretrained
out: ${OFFBEAT_STORAGE}/finetuned
workers: 2
