# Eight GPUs, and a network about nine times the shipped one. A starting point: it has not been run.
corpus: ${OFFBEAT_STORAGE}/corpus
out: ${OFFBEAT_STORAGE}/pretrained
workers: 8
gpu: true
set:
  width: 160
  layers: 5
  pool: [16, 32, 64, 96, 128, 160]
  top_k: 3
  steps: 100000
  rounds: 100
  batch_size: 1024
  learning_rate: 0.002
