# A few minutes on two cores.
corpus: ${OFFBEAT_STORAGE}/corpus
out: ${OFFBEAT_STORAGE}/pretrained
workers: 2
gpu: false
set:
  steps: 3000
  batch_size: 64
