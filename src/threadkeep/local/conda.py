"""Installs packages from conda-forge: `python -m threadkeep.local.conda PREFIX SPEC...`.

scripts/find_python.sh runs this on whatever Python the machine has, with py-rattler as its only dependency.
"""

import asyncio
import os
import shutil
import signal
import sys
from pathlib import Path

from threadkeep.local.files import acquire_lock


def is_installed(prefix: Path) -> bool:
    return (prefix / ".complete").exists()


async def _install_packages(prefix: Path, specs: list[str]) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with acquire_lock(prefix.parent / "install.lock", 3600, f"Another process is installing into {prefix.parent}."):
        if is_installed(prefix):
            return
        shutil.rmtree(prefix, ignore_errors=True)
        download_directory = prefix.parent / "downloads"
        records = await solve(
            ["conda-forge"],
            specs,
            gateway=Gateway(cache_dir=download_directory / "index", show_progress=True),
            virtual_packages=VirtualPackage.detect(),
        )
        # Progress bars appear only on a terminal.
        megabytes = sum(record.size or 0 for record in records) // 1_000_000
        print(f"Downloading {len(records)} packages, {megabytes} MB", file=sys.stderr)
        await install(records, prefix, cache_dir=download_directory / "packages", show_progress=True)
        (prefix / ".complete").touch()
        shutil.rmtree(download_directory)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Another user may run what is installed.
    os.umask(0o022)
    try:
        asyncio.run(_install_packages(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors share no base class.
        sys.exit(str(error))
