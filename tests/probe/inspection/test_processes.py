"""Real processes, read by the real py-spy."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import psutil
import pytest

from gpuwarden_probe.inspection import inspect as inspecting
from gpuwarden_probe.inspection import stacks
from gpuwarden_probe.inspection.gather import Look
from gpuwarden_probe.inspection.inspect import inspect
from gpuwarden_probe.inspection.rule import judge
from tests.probe.inspection.conftest import has_reason, look_until
from tests.probe.inspection.ras_standin import communicator, ras_service

pytestmark = pytest.mark.servers

STUCK = """\
import threading
def next_batch(guard):
    with guard:
        pass
guard = threading.Lock()
guard.acquire()
print("ready")
next_batch(guard)
"""
COMMAND = (sys.executable, "-m", "gpuwarden_probe", "inspect")


def hung(*pids, **options):
    return look_until(pids, has_reason("Deadlock"), **options)


def needs(*wrapper):
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip(f"{wrapper[0]} takes root")
    return wrapper


def test_several_jobs_are_read_at_once(start):
    jobs = [start(STUCK, RANK=str(number)) for number in range(3)]
    with ThreadPoolExecutor() as pool:
        found = [seen["suspects"][0] for seen in pool.map(lambda job: hung(job.pid), jobs)]
    assert [(it["pid"], it["rank"], it["function"], it["line"]) for it in found] == [
        (job.pid, number, "next_batch", 3) for number, job in enumerate(jobs)
    ]


def test_the_job_is_never_stopped_or_woken(start):
    job = start(STUCK)
    hung(job.pid)
    before = psutil.Process(job.pid).num_ctx_switches()
    assert inspect([job.pid], 0.3, profile=True).state == "hung"
    assert psutil.Process(job.pid).num_ctx_switches() == before
    # The same counter does show a read that pauses it.
    subprocess.run([stacks.find_py_spy(), "dump", "-p", str(job.pid)], capture_output=True)
    assert psutil.Process(job.pid).num_ctx_switches() != before


@pytest.mark.parametrize(("seconds", "reason"), [(900, "WaitsForWorker"), (10**6, "Deadlock")])
def test_a_sleeping_producer_is_waited_for_unless_it_sleeps_for_hours(start, seconds, reason):
    job = start(f"""
        import queue, threading, time
        batches = queue.Queue()
        threading.Thread(target=lambda: batches.put(time.sleep({seconds}))).start()
        print("ready")
        batches.get()
    """)
    assert look_until([job.pid], has_reason(reason))["groups"][0]["wait"] == "queue"


def test_a_write_through_a_child_that_is_not_python_is_progress(start):
    job = start("""
        import os
        print("ready")
        os.system("while :; do head -c 4000000 /dev/zero >/dev/null; sleep 0.1; done")
    """)
    assert "files at" in look_until([job.pid], has_reason("FileIO"))["groups"][0]["activity"]


def test_the_profile_finds_the_work_in_a_child(start):
    job = start("""
        import multiprocessing, queue
        def decode():
            while True: sum(range(10**6))
        multiprocessing.get_context("fork").Process(target=decode).start()
        print("ready")
        queue.Queue().get()
    """)

    def leads(seen):
        return [spot["function"] for spot in seen["hotspots"][:1]] == ["decode"]

    assert look_until([job.pid], leads, window=0.5, profile=True)["hotspots"][0]["line"] == 4
    assert inspect([job.pid], 0.1).to_json()["hotspots"] == []


def test_rising_counts_in_nccl_outweigh_a_still_stack(start):
    steps = count()
    with ras_service(lambda: [communicator("0xa", {job.pid: next(steps)})]) as port:
        job = start(STUCK, NCCL_RAS_ENABLE="1", NCCL_RAS_ADDR=f"localhost:{port}")
        hung(job.pid, ras=False)
        assert next(steps) == 0
        assert inspect([job.pid], 0.1).reason == "CollectivesRose"


IN_A_CONTAINER = f"""\
import fcntl, os, runpy, socket, struct, subprocess, sys, threading
sys.path.insert(0, {str(Path(__file__).parent)!r})
from ras_standin import communicator, ras_service
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # ip link set lo up
folder = os.path.dirname(__file__)
subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
with open(folder + "/hidden.py", "w") as file:
    file.write({STUCK!r})
with ras_service(lambda: [communicator("0xa", {{os.getpid(): 4, 99: 5}})], port=28028):
    runpy.run_path(folder + "/hidden.py")
"""


def test_a_job_in_namespaces_of_its_own_is_read(start):
    unshare = needs("unshare", "--pid", "--fork", "--mount-proc", "--net")
    job = start(IN_A_CONTAINER, *unshare, NCCL_RAS_ENABLE="1")
    (group,) = hung(job.pid)["groups"]
    assert (group["wait"], group["behind"]) == ("lock", [0])
    assert not Path(group["frame"]["file"]).exists()

    weaker = [*needs("setpriv", "--bounding-set=-sys_admin"), *COMMAND, str(job.pid), "--window=1s"]
    assert "takes SYS_ADMIN" in subprocess.check_output(weaker, text=True)


def test_without_permission_the_cause_is_given(start):
    job = start(STUCK)
    weaker = [*needs("setpriv", "--bounding-set=-sys_ptrace"), *COMMAND, str(job.pid)]
    seen = json.loads(subprocess.check_output([*weaker, "--window=1s", "-o", "json"]))
    assert (seen["state"], seen["reason"]) == ("unknown", "NoPermission")


def test_a_process_that_is_not_python_is_unknown(start):
    job = start("import os; os.execlp('sh', 'sh', '-c', 'echo ready; sleep 900')")
    assert look_until([job.pid], has_reason("NotPython"))["state"] == "unknown"


def test_a_process_that_ends_during_the_look_is_unknown(start):
    job = start(STUCK)
    hung(job.pid)
    report = judge(Look([job.pid], ras=False).gather(1, lambda _: (job.kill(), job.wait())))
    assert (report.state, report.reason) == ("unknown", "ProcessEnded")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (None, "NoPySpy"),
        ('echo \'[{"frames": [{"li\'', "TornStack"),
        ("echo 'Error: Failed to copy PyCodeObject' >&2; exit 1", "TornStack"),
        ("echo 'Error: Unsupported version of Python: 3.99' >&2; exit 1", "UnsupportedPython"),
    ],
)
def test_trouble_with_py_spy_is_unknown(start, tmp_path, monkeypatch, script, reason):
    job, program = start(STUCK), tmp_path / "py-spy"
    hung(job.pid)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr(stacks, "find_py_spy", lambda: script and str(program))
    report = inspect([job.pid], 0.1)
    assert (report.state, report.reason) == ("unknown", reason)


def test_a_look_that_blocks_is_given_up_and_not_repeated(start, monkeypatch):
    job, release = start(STUCK), threading.Event()
    monkeypatch.setattr(inspecting, "OVERTIME", 0)
    monkeypatch.setattr(inspecting, "_look", lambda *_: release.wait())
    before = set(threading.enumerate())
    try:
        assert [inspect([job.pid], 0.01).reason for _ in range(3)] == ["TimedOut"] * 3
        assert len(set(threading.enumerate()) - before) == 1
    finally:
        release.set()


def test_the_command_shows_names_as_text(start):
    job = start(STUCK, name="[red]\x1b[2J.py", RANK="3")
    hung(job.pid)
    lines = subprocess.check_output([*COMMAND, str(job.pid), "--window=1s"], text=True).splitlines()
    assert lines[0] == f"Rank 3 (PID {job.pid}): lock wait in acquire  SUSPECT"
    assert lines[-2:] == [
        "Result: hung (Deadlock)",
        "Rank 3 waits on a lock in next_batch, [red]\ufffd[2J.py:3.",
    ]
    assert "\x1b" not in "".join(lines)


@pytest.mark.parametrize(
    ("output", "said"), [("text", "Watching the job's processes for 1s...\n"), ("json", "")]
)
def test_a_person_is_told_how_long_the_command_will_watch(start, output, said):
    arguments = [str(start(STUCK).pid), "--window=1s", "--profile", "-o", output]
    finished = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, said)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train.py"], "a PID is a number"),
        (["99999999"], "no process has the PID 99999999"),
        (["99999999", "--window", "10"], "--window must be a duration"),
        (["99999999", "--window", "5ms"], "--window must be a duration from 1s to 1h"),
    ],
)
def test_bad_input_gets_one_line_that_names_it(arguments, words):
    finished = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr.count("\n")) == (2, 1)
    assert words in finished.stderr
