"""The product as it is installed: from a wheel or a git URL, and run outside the checkout."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.servers

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_as_repository(folder):
    """The working tree as it stands, so that uncommitted changes are what is tested."""
    for name in ("pyproject.toml", "README.md", "LICENSE", "operator", "probes"):
        run("cp", "-R", ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    (folder / ".gitignore").write_text("__pycache__/\n*.egg-info/\n")
    for command in (("init",), ("add", "."), (*identity, "commit", "--no-gpg-sign", "-m", "copy")):
        run("git", *command, cwd=folder)


def installed_files(folder):
    """With the commands and the requirements, which are all that an install decides."""
    patterns = (
        "gpuwarden/**/*",
        "gpuwarden_probe/**/*",
        "gpuwarden-*/METADATA",
        "gpuwarden-*/entry*",
    )
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_a_wheel_and_a_git_url_install_the_same_and_its_demo_shows_every_scene(tmp_path):
    repository, environment = tmp_path / "source", tmp_path / "venv"
    repository.mkdir()
    copy_as_repository(repository)
    run(sys.executable, "-m", "build", "--outdir", tmp_path, repository)
    run(sys.executable, "-m", "venv", environment)
    install = (environment / "bin/pip", "install", "--no-compile", "-c", ROOT / "constraints.txt")
    run(*install, *tmp_path.glob("*.whl"))
    run(*install, "--no-deps", "--target", tmp_path / "git", f"git+{repository.as_uri()}")
    (site,) = environment.glob("lib/*/site-packages")
    assert installed_files(tmp_path / "git") == installed_files(site) != {}
    output = run(environment / "bin/kubectl-gpuwarden", "demo", cwd=tmp_path)
    for scene in (
        "pretrain   Left alone",
        "forgotten  Suspended, which freed 4 GPUs",
        "queued     Working on 4 GPUs",
        "Rank 2 waits in next_batch, data.py:88; ranks 0-1,3 wait for it in all_reduce.",
        "so it is left alone. Rank 0 is writing files at 400 MB/s in save_checkpoint",
        "gang       Restarted",
        "its CPU is throttled",
        "chatbot    Shrunk to 1 pod",
        "chatbot    Back on 3 GPUs",
        "Restored Job/forgotten",
        "Wrote gpuwarden-simulated-week.html",
    ):
        assert scene in output
    assert "\x1b" not in output


def processes_in(folder):
    """Those that work in the sandbox's folder, or name it."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if str(folder) in f"{(entry / 'cwd').readlink()} {(entry / 'cmdline').read_text()}":
                found.append(entry.name)
        except OSError:
            continue
    return found


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


@pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_sandbox_leaves_nothing_behind(tmp_path, how):
    with subprocess.Popen(
        [sys.executable, "-m", "gpuwarden", "demo", "--keep"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        process_group=0,
    ) as demo:
        try:
            assert eventually(lambda: len(processes_in(tmp_path)) >= 7)
            os.killpg(demo.pid, how)
            assert b"Traceback" not in demo.communicate(timeout=60)[1]
        finally:
            demo.kill()
    assert eventually(lambda: not processes_in(tmp_path))
    assert eventually(lambda: not list(tmp_path.glob("gpuwarden-sandbox-*")))
