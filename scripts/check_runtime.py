"""Fails unless this Python is the Lambda runtime of every function and layer in template.yaml.

Wheels and bytecode follow the Python that builds them, and Lambda could not load those of another version.
"""

import re
import sys
from pathlib import Path

template = (Path(__file__).parents[1] / "template.yaml").read_text(encoding="utf-8")
runtime_lines = re.findall(r"^ *(?:Runtime|CompatibleRuntimes):.*", template, re.MULTILINE)
runtimes = set(re.findall(r"python[\d.]+", " ".join(runtime_lines)))
build_runtime = f"python{sys.version_info.major}.{sys.version_info.minor}"
if runtimes != {build_runtime}:
    sys.exit(
        f"The build uses {build_runtime}, but template.yaml has Runtime {' and '.join(sorted(runtimes))}. "
        "Make .python-version and template.yaml agree."
    )
