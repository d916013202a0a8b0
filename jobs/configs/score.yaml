source: ${OFFBEAT_STORAGE}/fleet
model: ${OFFBEAT_STORAGE}/sweep/model
out: ${OFFBEAT_STORAGE}/scored
