"""Other people's logs. Each holds ten minutes of work and then rests, unless it says otherwise."""

import bz2
import gzip
import json
import lzma
import re
from datetime import datetime, timedelta

import pytest

from gpuwarden.telemetry.recordings import recording
from tests.support.outside import FIELD, needs_field

EPOCH = 1_900_000_000
IDLE = [("Idle", 600)]


def samples(every=30, minutes=45, works=lambda t: t < 600, start=datetime(2030, 10, 27, 9)):
    for t in range(0, minutes * 60, every):
        util, mem, watts = (95, 40, 400) if works(t) else (0, 0, 70)
        at = start + timedelta(seconds=t)
        yield {
            **{"t": t, "at": at, "unix": EPOCH + t, "ms": t * 1000, "minutes": t / 60},
            **{"util": util, "share": util / 100, "mem": mem, "watts": watts},
        }


def log(header, row, **how):
    return "".join(f"{line}\n" for line in (header, *(row.format(**s) for s in samples(**how))))


def plain(**how):
    return log("timestamp,gpu,util,mem_util,power_w", "{at},0,{util},{mem},{watts}", **how)


def objects(fields):
    return "".join(json.dumps(fields(sample)) + "\n" for sample in samples())


@pytest.fixture
def report(replay_json):
    def run(content, *flags):
        found = replay_json(content, *flags)
        spells = [(finding["verdict"], finding["since"]) for finding in found["findings"]]
        return found | {"spells": spells, "said": " ".join(found["notes"])}

    return run


@pytest.fixture
def refusal(replay):
    def run(content, *flags):
        result = replay(content, *flags)
        assert (result.code, result.out) == (2, "")
        return result.err

    return run


@needs_field
@pytest.mark.parametrize(
    "name",
    [
        *("own-names.csv", "own-names.csv.gz", "torn-line.csv", "tables.log"),
        *("wandb-events.jsonl", "every-5-minutes.csv"),
    ],
)
def test_each_log_from_the_field_has_its_idle_spell(report, name):
    assert report((FIELD / name).read_bytes())["spells"] == IDLE


@needs_field
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mig-sm-over-100.csv", []),
        ("memory-util-never-moves.csv", []),
        ("nearly-idle.csv", [("Idle", "NearlyIdle")]),
        ("power-lags.csv", [("Starved", "CauseUnknown")]),
    ],
)
def test_each_situation_from_the_field_has_its_verdict(report, name, expected):
    found = report((FIELD / name).read_bytes())
    assert [(it["verdict"], it["reason"]) for it in found["findings"]] == expected
    assert not found["mostlyUnseen"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("timestamp_ms,gpu_index,gpu_util_pct,mem_util_pct", "{unix}000,0,{util},{mem}"),
        ("Time (ms),GPU ID,GPU Utilization (%)", "{ms},0,{util}"),
        ("elapsed_min,device,gpuUtilPercent", "{minutes},cuda:0,{util}"),
        ("time_ns,cpu_util,gpu_usage,mem", "{unix}000000000,80,{util},55"),
        ("epoch,step,datetime,loss,utilization_gpu", "1,7,{at:%FT%T},0.5,{util}"),
        ("date,GPU %,RAM %", "{at:%a %b %d %T UTC %Y},{util},60"),
        ("ts,gpu_load_frac,power_mw", "{at:%Y%m%d_%H%M%S},{share},{watts}000"),
        ("Time,gpu,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_POWER_USAGE", "{at},0,{util},{watts}"),
        ("t,gpu,util,gpu_usage,runtime", "{t},0,{util},50,1"),
    ],
)
def test_home_made_headers_are_read(report, header, row):
    found = report(log(header, row))
    assert (found["spells"], found["gpus"], found["duration"]) == (IDLE, [0], 2670)


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("time,gpu0_util,gpu1_util", ()),
        ("time,util_gpu_0 [%],util_gpu_1 [%]", ()),
        ("time,gpu_util_0,gpu_util_1", ()),
        ('Time,"DCGM_FI_DEV_GPU_UTIL{gpu=""0""}","DCGM_FI_DEV_GPU_UTIL{gpu=""1""}"', ()),
        ('"Time","GPU 0","GPU 1"', ("--column", "util=GPU *")),
    ],
)
def test_each_gpu_may_have_its_own_column(report, header, flags):
    found = report(log(header, "{t},0,{util}"), *flags)
    assert (found["spells"], found["gpus"]) == (IDLE, [0, 1])


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *(("watts", "high"), ("vram_used", "9 of 80"), ("power_usage", "80%")),
        *(("mem_used [%]", "11"), ("memory_util", "0.8"), ("device", "N/A")),
    ],
)
def test_a_column_that_only_sounds_familiar_does_not_cost_the_log(report, name, cell):
    found = report(log(f"t,util,{name}", "{t},{util}," + cell))
    assert (found["spells"], found["skippedLines"]) == (IDLE, 0)
    assert f"Left out {name!r}" in found["said"]


def test_a_column_that_the_user_names_is_never_left_out(refusal):
    content = log("t,util,watts", "{t},{util},high")
    assert "is not a number" in refusal(content, "--column", "power=watts")


def test_a_home_made_name_may_come_again_with_another_unit(report):
    content = log("t,gpu,util,vram_used [MiB],vram_used [%]", "{t},0,{util},9000,11")
    assert report(content)["spells"] == IDLE


def test_unix_seconds_under_the_name_of_milliseconds_are_pointed_out(report):
    content = log("timestamp_ms,gpu,util", "{unix},0,{util}")
    assert "--column 'time:s=timestamp_ms'" in report(content)["said"]
    assert report(content, "--column", "time:s=timestamp_ms")["spells"] == IDLE
    for sound in ("{unix}000", "{ms}"):
        assert "time:s" not in report(log("timestamp_ms,gpu,util", sound + ",0,{util}"))["said"]


def test_a_spreadsheets_dates_are_read_or_pointed_out(report, refusal):
    expected = report(plain())["spells"]
    assert report(log("time,util", "{at:%d.%m.%Y %T},{util}"))["spells"] == expected
    assert "--interval 5s" in refusal(log("time,util", "{at:%m/%d/%Y %H:%M},{util}"))
    days = "time,util\n" + "".join(f"{47783 + it['t'] / 86400},{it['util']}\n" for it in samples())
    assert "--column time:d=NAME" in report(days)["said"]
    ((verdict, since),) = report(days, "--column", "time:d=time")["spells"]
    assert (verdict, since) == (expected[0][0], pytest.approx(expected[0][1]))
    assert "must be one of" in refusal(days, "--column", "time:days=time")


def test_column_names_any_other_column(report, refusal):
    content = log("wann,gpu,Last [x]", "{ms},{util},3")
    assert "--column util=NAME" in refusal(content)
    assert "--column time=NAME" in refusal(content, "--column", "util=gpu")
    assert report(content, "--column", "util=GPU", "--column", "time:ms=wann")["spells"] == IDLE


@pytest.mark.parametrize(
    ("value", "words"),
    [("util", "must be ROLE=NAME"), ("heat=gpu", "The roles are"), ("power=x", "no column 'x'")],
)
def test_a_wrong_column_flag_is_refused(refusal, value, words):
    assert words in refusal(plain(), "--column", value)


def test_a_number_in_the_only_util_column_names_no_gpu(report):
    content = log("t,gpu,field_203", "{t},0,{util}\n{t},1,0")
    assert report(content, "--column", "util=field_203")["gpus"] == [0, 1]


def test_work_logged_as_a_fraction_is_never_taken_for_a_percentage(report, refusal):
    content = log("time,gpu_load", "{t},{share}")
    assert "--column 'util:fraction=gpu_load'" in refusal(content)
    assert report(content, "--column", "util:fraction=gpu_load")["spells"] == IDLE
    assert "may be a fraction" in report(log("t,util", "{t},{share}"))["said"]


def test_memory_held_under_the_name_of_activity_is_pointed_out(report):
    content = log("time,gpu_util,mem_util", "{t},{util},37")
    assert "--column 'skip=mem_util'" in report(content)["said"]
    assert report(content, "--column", "skip=mem_util")["spells"] == IDLE


def wandb(sample, prefix="system."):
    metrics = {"gpu": sample["util"], "memory": sample["mem"], "memoryAllocated": 80.5}
    metrics |= {"powerWatts": sample["watts"], "memoryAllocatedBytes": 3e10, "powerPercent": 9}
    gpus = ("0", "1", "process.0")
    fields = {f"{prefix}gpu.{gpu}.{key}": value for gpu in gpus for key, value in metrics.items()}
    return fields | {f"{prefix}memory": 61, "_runtime": 5, "_timestamp": sample["unix"]}


def export(*runs):
    names = [f"{run} - system/gpu.{gpu}.gpu" for run in runs for gpu in (0, 1)]
    header = ",".join(f'"{name}{end}"' for name in names for end in ("", "__MIN", "__MAX"))
    return log(f'"Relative Time (Process)",{header}', '"{t}"' + ',"{util}"' * 3 * len(names))


@pytest.mark.parametrize(
    "content",
    [
        objects(wandb),
        objects(lambda sample: wandb(sample, "system/")).replace("\n", "\r"),
        objects(wandb).replace("\n", f'\n{{"system.cpu": 3, "_timestamp": {EPOCH}}}\n'),
        objects(lambda s: {"time": s["t"], "gpus": [{"util": s["util"]}, {"util": 0}]}),
        export("brisk-sun-7"),
        log(",system.gpu.0.gpu,system.gpu.1.gpu,_runtime,system.cpu", "7,{util},0,{t},50"),
    ],
    ids=["events", "slashes", "rows-without-gpus", "home-made", "chart-export", "pandas"],
)
def test_wandb_metrics_and_json_lines_are_read(report, content):
    found = report(content)
    assert (found["spells"], found["gpus"], found["skippedLines"]) == (IDLE, [0, 1], 0)


def test_wandb_units_are_converted(tmp_path):
    (file := tmp_path / "log").write_text(objects(lambda s: wandb(s) | {"gpu.0.smActive": 80}))
    _, first = recording.read_recording(file).gpus["0"][0]
    assert (first.util, first.memory_util, first.sm, first.power) == (95, 40, 0.8, 400)
    assert round(first.memory_mib) == 28610


def test_a_gpu_of_another_job_can_be_left_out_of_a_wandb_run(report):
    content = objects(lambda sample: wandb(sample) | {"system.gpu.1.gpu": 80})
    assert "--column 'skip=*gpu*.1.*'" in report(content)["said"]
    assert report(content, "--column", "skip=*gpu*.1.*")["spells"] == IDLE


def test_an_export_of_two_runs_is_refused_until_one_is_left_out(report, refusal):
    assert "W&B export of 2 runs" in refusal(export("a", "b"))
    assert report(export("a", "b"), "--column", "skip=b - *")["spells"] == IDLE


TABLES = {
    "two-lines": "|   {gpu}  Tesla K80           Off  | 0000:00:1{gpu}.0     Off |    0 |\n"
    "| 23%   38C    P8   {watts}W / 449W |   9000MiB / 11439MiB |  {util}%      Default |\n",
    "three-lines": "|   {gpu}  NVIDIA H100 80GB HBM3   On  |   00000000:1{gpu}:00.0 Off |   0 |\n"
    "| N/A   41C    P0     {watts}W /  700W |   9000MiB /  81559MiB |  {util}%   E. Process |\n"
    "|                                      |                       |            Disabled |\n",
    "windows": "|   {gpu}  NVIDIA GeForce RTX 30...  WDDM  | 00000000:0{gpu}:00.0  On |  N/A |\n"
    "|ERR!   41C    P0    N/A /  N/A |   9000MiB / 12288MiB |    {util}%      Default |\n",
    "unified": "|   {gpu}  NVIDIA GB10      On  |   0000000F:0{gpu}:00.0  On |   N/A |\n"
    "| N/A   42C    P0    {watts}W /  N/A  | Not Supported   |   {util}%      Default |\n",
}


def tables(layout="three-lines"):
    return "".join(
        f"{sample['at'].ctime()}   \n+---------+\n| NVIDIA-SMI 550.1    Driver Version: 550.1 |\n"
        "| GPU  Name   Persistence-M | Bus-Id   Disp.A | Volatile Uncorr. ECC |\n"
        "| Fan  Temp  Perf  Pwr:Usage/Cap |  Memory-Usage | GPU-Util  Compute M. |\n"
        + "+---------+\n".join(TABLES[layout].format(gpu=gpu, **sample) for gpu in (0, 1))
        + "\n| Processes:  |\n|    0   N/A  N/A    4242      C   python     8990MiB |\n"
        for sample in samples()
    )


@pytest.mark.parametrize("layout", TABLES)
def test_the_tables_of_each_driver_are_read(report, layout):
    found = report("job output\n" * 80 + tables(layout))
    assert (found["spells"], found["gpus"], found["skippedLines"]) == (IDLE, [0, 1], 0)
    assert "a deadlock would look like work" in found["said"]


def test_a_table_that_lost_its_date_is_skipped(report):
    found = report(tables().replace("Sun Oct 27 09:05:00 2030", "Sun Oc"))
    assert (found["spells"], found["skippedLines"]) == (IDLE, 2)


def test_a_csv_may_open_with_a_table(report):
    assert report(tables().partition("| Processes")[0] + plain())["gpus"] == [0]


UNIX = log("time,gpu,util", "{unix},0,{util}")


@pytest.mark.parametrize(
    ("content", "damage"),
    [
        (plain(), "Unable to determine the device handle for GPU0: Unknown Error"),
        (plain(), "2030-10-27 09:0"),
        (plain(), "30,0,95,40,400"),
        (plain(), "2030-10-27 09:05:00,0,92030-10-27 09:05:00,0,95,40,400"),
        (plain(), "2030-10-27 09:05:00,95,40,40,400"),
        (UNIX, "000300,0,95"),
        (objects(wandb), '{"system.gpu.0.gpu": 9'),
        (tables(), "Failed to initialize NVML: Unknown Error"),
    ],
    ids=["error", "end", "start", "spliced", "gpu", "unix-time", "json", "table"],
)
@pytest.mark.parametrize("line", [2, 21])
def test_a_torn_line_is_skipped_and_counted(report, content, damage, line):
    lines = content.splitlines()
    lines.insert(line - 1, damage)
    found = report("\n".join(lines))
    assert (found["spells"], found["duration"], found["skippedLines"]) == (IDLE, 2670, 1)
    assert f"Line {line}:" in found["said"]


def test_many_bad_lines_are_refused(refusal):
    assert "30 of 120 rows cannot be read" in refusal(plain() + "GPU is lost\n" * 30)


def test_a_lost_line_is_refused_where_rows_take_turns(report, refusal):
    content = log("t,util", "{t},{util}\n{t},0")
    assert "wrong GPU" in refusal(content.replace("\n60,0", "\n6"), "--gpus", 2)
    assert report(content + "27", "--gpus", 2)["spells"] == IDLE


@pytest.mark.parametrize("every", [150, 300, 600, 3600])
def test_a_coarse_log_gives_a_finding_that_says_how_coarse(report, every):
    found = report(plain(every=every, minutes=400, works=lambda t: t < 3600))
    assert (found["spells"], found["coarse"], found["interval"]) == ([("Idle", 3600)], True, every)
    assert "The samples are coarse" in found["findings"][0]["message"]


@pytest.mark.parametrize(
    "works", [lambda t: t % 20_000 < 600, lambda _: True], ids=["idle", "busy"]
)
def test_the_screen_says_once_that_the_samples_are_coarse(replay, works):
    result = replay(plain(every=300, minutes=900, works=works))
    assert (result.out + result.err).count("coarse") == 1


@pytest.mark.parametrize("minutes", range(31, 46))
def test_the_shares_of_time_add_up_to_the_whole(replay, minutes):
    heading = replay(plain(minutes=minutes)).out.partition("\n")[0]
    assert sum(map(int, re.findall(r"(\d+)%", heading))) == 100


def test_uneven_coarse_samples_still_give_one_finding(report):
    times = [n * 300 + n * n % 7 * 20 for n in range(60)]
    found = report("t,util\n" + "".join(f"{t},{95 * (t < 600)}\n" for t in times))
    assert [verdict for verdict, _ in found["spells"]] == ["Idle"]


def test_a_few_coarse_zeros_are_no_finding(replay):
    result = replay(plain(every=3600, minutes=900, works=lambda t: t // 3600 % 5 < 3))
    assert "No lasting waste shows in these coarse samples, 1h apart." in result.out


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (plain(every=7200, minutes=900), "samples are 2h apart"),
        (plain(minutes=9) + "2030-10-27 12:00:00,0,95,40,400\n", "are missing"),
        (plain().replace(",0,0,0,", ",0,N/A,0,"), "no valid GPU utilization"),
        (plain().replace(",70", ",400"), "power of a busy one"),
        (log("t,gpu,util", "{t},0,50\n{t},1,N/A\n{t},2,N/A"), "no valid GPU utilization"),
        (objects(lambda s: wandb(s) if s["util"] else {"_timestamp": s["unix"]}), "are missing"),
    ],
    ids=["too-coarse", "gap", "no-util", "contradictory", "most-gpus", "gpus-stop"],
)
def test_a_log_that_was_mostly_unseen_never_reads_as_no_waste(replay, report, content, why):
    result = replay(content)
    assert ("No waste" in result.out, "Cannot tell" in result.out) == (False, True)
    assert why in result.err
    assert report(content)["mostlyUnseen"]


def test_a_short_whole_log_reads_as_no_waste(replay):
    result = replay(plain(every=60, minutes=8))
    assert ("No waste found." in result.out, result.err) == (True, "")


@pytest.mark.parametrize("row", ["{at}", "{at:%T}"])
@pytest.mark.parametrize(("start", "before"), [((1, 0), 120), ((2, 50), 10)])
def test_the_end_of_summer_time_is_refused_with_a_fix_that_works(
    report, refusal, row, start, before
):
    day, row = datetime(2030, 10, 27), row + ",{util}"
    summer = log(
        "time,util", row, minutes=before, start=day.replace(hour=start[0], minute=start[1])
    )
    content = summer + log("", row, works=lambda _: False, start=day.replace(hour=2))
    error = refusal(content)
    assert ("summer time" in error, "--interval 30s" in error) == (True, True)
    assert report(content, "--interval", "30s")["spells"] == IDLE


@pytest.mark.parametrize("late", [0, 7, 900])
def test_joined_nodes_are_refused_when_nothing_tells_them_apart(refusal, late):
    other = plain(works=lambda _: True, start=datetime(2030, 10, 27, 9) + timedelta(seconds=late))
    assert "several nodes" in refusal(plain() + other)


@pytest.mark.parametrize(("column", "gpus"), [("hostname", ["a/0", "b/0"]), ("uuid", ["a", "b"])])
def test_joined_nodes_are_read_when_a_column_tells_them_apart(report, column, gpus):
    content = "".join(log(f"t,{column},index,util", f"{{t}},{node},0,{{util}}") for node in "ab")
    found = report(content)
    assert (found["spells"], found["gpus"]) == (IDLE, gpus)


def test_nodes_that_write_to_one_file_are_pointed_out(report):
    assert "several nodes" in report(log("t,gpu,util", "{t},0,{util}\n{t},0,50"))["said"]


PMON = "    0     4242     C    95    40     -     -   python\n" * 9


@pytest.mark.parametrize(
    ("content", "flags", "name"),
    [
        ("# gpu pid type sm mem enc dec command\n" + PMON, ("--interval", "1s"), "pmon"),
        ("#Time gpu pid type sm mem command\n10:00:00 0 - - - - -\n", (), "pmon"),
        (PMON, ("--interval", "1s", "--columns", "gpu,x,x,sm,mem,x,x,x"), "pmon"),
        ("====NVSMI LOG====\nTimestamp : Sun Oct 27\n   Gpu : 5 %\n", (), "nvidia-smi -q"),
        ('<?xml version="1.0" ?>\n<nvidia_smi_log>\n', (), "XML"),
        ("timestamp, pid, used_gpu_memory [MiB]\n2030/01/01 1:00:00, 4, 9 MiB\n", (), "processes"),
        ("node1  Sun Oct 27\n[0] Tesla T4 | 40°C,  97 % | 9 / 15360 MB |\n", (), "gpustat"),
        ("RAM 2000/7000MB CPU [3%@1190] GR3D_FREQ 0%\n", (), "tegrastats"),
        ("==== ROCm System Management Interface ====\nGPU Temp GPU%\n0 40c 9%\n", (), "AMD"),
        ('DCGM_FI_DEV_GPU_UTIL{gpu="0"} 97\n', (), "Prometheus"),
        ('[{"time": 0, "util": 97}]', (), "one JSON document"),
        ('{"_timestamp": 0, "loss": 0.5}\n', (), "system metrics"),
        (b":W&B\xe1\xbe\x00\x01", (), "W&B's binary"),
        (bz2.compress(b"t,util\n"), (), "bzip2"),
        (lzma.compress(b"t,util\n"), (), "xz"),
        (gzip.compress(plain().encode())[:-20], (), "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 18 else "",
)
def test_a_form_that_is_not_read_is_refused_by_name(refusal, content, flags, name):
    assert name in refusal(content, *flags).partition("gpu.log")[2]


@pytest.mark.parametrize("stage", ["read_recording", "review"])
def test_running_out_of_memory_is_a_message(refusal, monkeypatch, stage):
    def exhaust(*_):
        raise MemoryError

    monkeypatch.setattr(f"gpuwarden.cli.replay.{stage}", exhaust)
    assert "ran out of memory. Split it" in refusal(plain())


def test_a_mistyped_column_of_utilization_is_named(gpuwarden, tmp_path):
    (log := tmp_path / "own.csv").write_text("time,xq\n0,90\n10,90\n")
    result = gpuwarden("replay", log, "--column", "util=qx")
    assert (result.code, "no column 'qx'" in result.err) == (2, True), result.err
