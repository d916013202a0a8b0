"""Pin what is installed: everything in constraints.txt, and what jobs need in jobs/requirements.txt."""

from importlib.metadata import distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

HEADER = "# The versions that were tested. `make pins` writes this file.\n"

versions = {canonicalize_name(one.name): one.version.partition("+")[0] for one in distributions()}
direct = {canonicalize_name(needed.name) for needed in map(Requirement, requires("offbeat")) if not needed.marker}
# A job must use the cluster's own Ray.
for file, names in (
    ("constraints.txt", versions.keys() - {"offbeat", "pip"}),
    ("jobs/requirements.txt", direct - {"ray"}),
):
    Path(file).write_text(HEADER + "".join(f"{name}=={versions[name]}\n" for name in sorted(names)))
