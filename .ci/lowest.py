"""Print each dependency, pinned to the oldest release series that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    name, version = re.split(">=|,", requirement)[:2]
    print(f"{name}=={version}{'' if '.' in version else '.0'}.*")
