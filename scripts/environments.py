"""Builds the environments that the scripts run in, under .venvs, from nothing but python3."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENVS = ROOT / ".venvs"
BIN = "Scripts" if os.name == "nt" else "bin"

# What minilm.py needs. tokenizers 1 has another interface.
MINILM = ("huggingface-hub", "onnxruntime", "tokenizers<1")

QUIET_FRAMEWORKS = {
    "ANONYMIZED_TELEMETRY": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TESTING": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OTEL_SDK_DISABLED": "true",
}


def run(*command, **options):
    """Run a command, and end this script if it fails."""
    if code := subprocess.run([str(part) for part in command], **options).returncode:
        sys.exit(code)


def scratch_settings(folder):
    """Variables that keep the frameworks off the network and their files in ``folder``."""
    return {
        **QUIET_FRAMEWORKS,
        "CREWAI_STORAGE_DIR": str(Path(folder, "crewai")),
        "DSPY_CACHEDIR": str(Path(folder, "dspy")),
        "DSP_CACHEDIR": str(Path(folder, "dsp")),
    }


@functools.cache
def uv():
    tool = VENVS / "uv" / BIN / "uv"
    if found := shutil.which(tool) or shutil.which("uv"):
        return found
    run(sys.executable, "-m", "venv", VENVS / "uv")
    run(tool.with_name("python"), "-m", "pip", "install", "--quiet", "uv")
    return tool


def interpreter(version):
    """pyenv's build of this Python if there is one; otherwise uv finds or fetches it."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    return next(iter(sorted(pyenv.glob(f"versions/{version}.*/bin/python"))), version)


def environment(name, *requirements, python=None, home=None):
    """The interpreter of an environment that holds ``requirements``, given as to uv pip.

    It is kept under .venvs and reused; with ``home``, it is built there afresh.
    """
    running = "{}.{}".format(*sys.version_info)
    if python is None:
        python = running if running in ("3.11", "3.12", "3.13") else "3.12"
    folder = (home or VENVS) / f"{name}-{python}"
    executable = folder / BIN / "python"
    if home or not shutil.which(executable):
        print(f"Setting up {folder.name}", file=sys.stderr, flush=True)
        base = sys.executable if python == running else interpreter(python)
        run(uv(), "venv", "--quiet", "--clear", "--python", base, folder)
    install = ("pip", "install", "--quiet", "--compile-bytecode", "--python", executable)
    run(uv(), *install, *requirements, cwd=ROOT)
    return executable
