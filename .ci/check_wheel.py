"""Fail unless a wheel holds exactly the tracked files of the installed folders, the checkpoint among them."""

import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

folders = tomllib.loads(Path("pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
expected = {"gridlm/hub_cards/micl-gpt2-grid/model.safetensors"}
for package, folder in folders.items():
    tracked = subprocess.run(["git", "ls-files"], cwd=folder, capture_output=True, text=True, check=True).stdout
    expected |= {f"{package.replace('.', '/')}/{name}" for name in tracked.splitlines()}
found = {name for name in zipfile.ZipFile(sys.argv[1]).namelist() if ".dist-info/" not in name}
if found != expected:
    sys.exit(f"The wheel lacks {sorted(expected - found)} and has the untracked {sorted(found - expected)}.")
print(f"The wheel holds all {len(found)} files.")
