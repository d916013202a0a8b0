# Any host but loopback needs OFFBEAT_API_KEY, and several nodes need OFFBEAT_STATE=redis://...
model: ${OFFBEAT_STORAGE}/sweep/model
host: 127.0.0.1
port: 8000
max_replicas: 3
