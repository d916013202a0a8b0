# What `ray job submit --runtime-env` carries to the cluster.
working_dir: .
excludes: [.git, .venv, docs, runs, tests]
pip: jobs/requirements.txt
env_vars:
  PYTHONPATH: platform
  # Where the configs read and write: a URI, or a folder that every node mounts.
  OFFBEAT_STORAGE: s3://YOUR-BUCKET/offbeat
