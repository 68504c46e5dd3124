"""Print the lowest declared version of each dependency as a pin: of the build, or of running.

Pins, unlike a resolver's lowest choice, fail if a declared version cannot be installed at all.
"""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
extras = settings["project"]["optional-dependencies"]
declared = {
    "build": settings["build-system"]["requires"],
    "run": [*settings["project"]["dependencies"], *extras["dask"], *extras["serve"]],
}
for requirement in declared[sys.argv[1]]:
    name, found, bounds = requirement.partition(">=")
    if not found:
        sys.exit(f"{requirement} declares no lowest version")
    release = [*bounds.split(",")[0].split("."), "0", "0"][:3]
    print(f"{name}=={'.'.join(release)}.*")  # the star allows a release that has only a .post1
