"""Installs OpenSearch and a JDK from conda-forge into a cache, once for each version."""

import os
import subprocess
import sys
from pathlib import Path

from threadkeep.local import conda
from threadkeep.local.errors import LocalError

DEFAULT_VERSION = "3.5.0"


def _get_cache_directory() -> Path:
    if configured := os.environ.get("THREADKEEP_ENGINE_CACHE"):
        return Path(configured).absolute()
    if os.geteuid() == 0:
        # OpenSearch runs as another user, who cannot access root's home.
        return Path("/var/cache/threadkeep")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "threadkeep"


def install_opensearch(version: str | None = None) -> Path:
    """Install `version` unless it is cached, and return its installation prefix."""
    version = version or os.environ.get("THREADKEEP_OPENSEARCH_VERSION") or DEFAULT_VERSION
    if not all(part.isdecimal() for part in version.split(".")):
        raise LocalError(f"THREADKEEP_OPENSEARCH_VERSION must look like {DEFAULT_VERSION}, not {version!r}")
    prefix = _get_cache_directory() / f"opensearch-{version}"
    if not conda.is_installed(prefix):
        print(f"Installing OpenSearch {version} and Java into {prefix} (first run only)", file=sys.stderr)
        # A separate process can set its own umask, and stops immediately on Ctrl-C.
        command = [sys.executable, "-P", "-m", conda.__name__, str(prefix), f"opensearch =={version}", "openjdk 21.*"]
        if subprocess.run(command, stdout=2, check=False).returncode:
            raise LocalError(f"Could not install OpenSearch {version}. Run again, or pass --opensearch-url.")
    # OpenSearch needs this directory, and the package omits it.
    if not (plugins_directory := prefix / "libexec/opensearch/plugins").exists():
        plugins_directory.mkdir(exist_ok=True)
        plugins_directory.chmod(0o755)
    return prefix
