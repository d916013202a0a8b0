import os
import subprocess

import pytest

from local_cluster import embedded_cluster
from programs import find, free_port, is_listening, running, wait_until


@pytest.fixture(scope="package")
def cluster():
    with embedded_cluster():
        yield


@pytest.fixture
def s3(tmp_path):
    """Turns a path into its URI in a real object store."""
    port, keys = free_port(), {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "testing123"}
    quiet = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [find("minio"), "server", tmp_path / "s3", "--address", f"127.0.0.1:{port}", "--certs-dir", tmp_path]
    with running(*command, env=os.environ | keys | quiet, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_until(lambda: is_listening(port))
        query = f"?scheme=http&endpoint_override=127.0.0.1:{port}&region=us-east-1&allow_bucket_creation=true"
        yield lambda path: f"s3://tester:testing123@bucket/{path}{query}"
