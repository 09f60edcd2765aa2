"""The output of `sam build`, for this machine's CPU."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deployment.stack import TEMPLATE

ROOT = Path(__file__).parents[2]


class Artifacts:
    """Laid out as in .aws-sam/build. THREADKEEP_TEST_SAM_BUILD names such a directory, to use instead of building."""

    def __init__(self, build_directory):
        if sys.platform != "linux":
            pytest.skip("the layer loads only on Linux")
        # No site-packages, no script directory, and as on Lambda's read-only disk, no new bytecode.
        self.python = (sys.executable, "-S", "-P", "-B")
        self.directory = Path(
            os.environ.get("THREADKEEP_TEST_SAM_BUILD") or _build_artifacts(build_directory)
        ).absolute()
        self.layer = self.directory / "CoreLayer" / "python"
        self.environment = {"PYTHONPATH": str(self.layer)}

    def get_code_directory(self, function):
        return self.directory / f"{function.title()}Function"


def _build_artifacts(directory):
    """Call the make targets that SAM calls."""
    for logical_id, resource in TEMPLATE.document["Resources"].items():
        if resource.get("Metadata", {}).get("BuildMethod") == "makefile":
            source = next(filter(None, map(resource["Properties"].get, ("CodeUri", "Code", "ContentUri"))))
            (directory / logical_id).mkdir()
            variables = [f"ARTIFACTS_DIR={directory / logical_id}", f"LAYER_ARCH={platform.machine()}"]
            subprocess.run(["make", "-C", ROOT / source, f"build-{logical_id}", *variables], check=True)
    return directory
