"""Print pip constraints that hold each package to the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
groups = [project["dependencies"], *project["optional-dependencies"].values()]
bounds = (re.match(r"([\w-]+).*>=([\d.]+)", line) for group in groups for line in group)
print("\n".join(sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound})))
