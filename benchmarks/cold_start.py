"""A new process on the built layer, through its first completed append, settings included."""

import json
import platform
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from benchmarks.plain.design import PlainStore
from benchmarks.stack import Stack, build_event
from benchmarks.timing import print_result, print_speedup, time_interleaved
from threadkeep.local.template import Function, Template
from threadkeep.local.workers import Worker
from threadkeep.models.base import MEMORY_PATH

_ROOT = Path(__file__).parents[1]


def _build_artifacts(directory: Path, python: str) -> None:
    """Build Threadkeep as `sam build` does, for this CPU, and the baseline without bytecode, as is the default."""
    architecture = platform.machine().replace("arm64", "aarch64")
    for source, target, artifact_name in [
        ("layers/core", "CoreLayer", "layer"),
        ("functions", "MessagesFunction", "function"),
    ]:
        (directory / artifact_name).mkdir()
        options = [f"ARTIFACTS_DIR={directory / artifact_name}", f"LAYER_PYTHON={python}", f"LAYER_ARCH={architecture}"]
        subprocess.run(["make", "-s", "-C", _ROOT / source, f"build-{target}", *options], check=True)
    install = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps", "--root-user-action=ignore"]
    subprocess.run(
        [*install, "-r", _ROOT / "layers/core/requirements.txt", "--target", directory / "plain"], check=True
    )


def measure_cold_start(stack: Stack, python: str) -> None:
    directory, user, texts = stack.directory, stack.create_user(), stack.generate_texts()
    # The functions' environment has no PATH to find it by.
    python = shutil.which(python) or python
    _build_artifacts(directory, python)
    threadkeep_function = replace(Template().functions["messages"], code=directory / "function")
    baseline_function = replace(
        threadkeep_function, name="plain", handler="plain.app.handler", code=_ROOT / "benchmarks"
    )
    megabytes = {}

    def invoke_cold(function: Function, libraries: Path, conversation: str) -> None:
        event = build_event(user.authorization, "POST", f"{conversation}/messages", {"input": next(texts)})
        # As on Lambda: nothing else on the path, and nowhere to cache bytecode.
        environment = stack.environment | {"PYTHONPATH": str(libraries)}
        if function is baseline_function:
            del environment["PYDANTIC_DISABLE_PLUGINS"]
        worker = Worker(function, environment, directory / "cold.log", (python, "-P", "-S", "-B"))
        response = json.loads(worker.invoke(json.dumps(event).encode(), 60))
        if response["statusCode"] != 200:
            raise RuntimeError(response["body"])
        status = Path(f"/proc/{worker.process.pid}/status").read_text()
        megabytes[function.name] = int(status.partition("VmHWM:")[2].split()[0]) / 1024
        worker.close()

    threadkeep_path, baseline_path = (
        user.create_conversation(),
        f"{MEMORY_PATH}/conversations/{PlainStore().create_conversation()}",
    )
    candidates = {
        "threadkeep": lambda: invoke_cold(threadkeep_function, directory / "layer/python", threadkeep_path),
        "plain": lambda: invoke_cold(baseline_function, directory / "plain", baseline_path),
    }
    print_speedup("Cold start through the first append", *time_interleaved(candidates, 15, warm_up=1).values())
    print_result("  peak memory", f"{megabytes['messages']:8.0f} MB against {megabytes['plain']:8.0f} MB")
