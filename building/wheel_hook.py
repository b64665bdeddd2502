"""Has hatchling put the compiled logic in a wheel. An editable install leaves that to `make setup`."""

import subprocess
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileLogic(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            subprocess.run([sys.executable, "-m", "building.compiling"], cwd=self.root, check=True)
            build_data.update(pure_python=False, infer_tag=True)
            build_data["artifacts"].append("/state_schemas/_compiled")
