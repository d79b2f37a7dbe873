import gzip
import json
import random
import re
import subprocess
import sys
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.accuracy import RECORDINGS
from tests.support.outside import needs_recordings

HEADER = "t,gpu,util,power_w,mem_used_mib,mem_util,sm_active,tensor_active,dram_active"
# Two GPUs work for five minutes; then GPU 0 falls silent while GPU 1 spins. It passes midnight.
SAMPLES = [
    (t, gpu, *((97, 40, 310.5) if t < 300 else (100 * gpu, 0, 90.5 + t % 60 / 30)))
    for t in range(0, 1800, 30)
    for gpu in (0, 1)
]
HANG = [
    {
        "verdict": "Deadlocked",
        "reason": "OddRanks",
        "since": 300,
        "at": 1515,
        "until": None,
        "gpus": [0],
    }
]


def clock(t):
    return datetime(2030, 1, 31, 23, 50) + timedelta(seconds=t)


def log(header, row):
    rows = (
        row.format(t=t, at=clock(t), gpu=gpu, util=util, mem=mem, watts=watts, share=util / 100)
        for t, gpu, util, mem, watts in SAMPLES
    )
    return "".join(f"{line}\n" for line in (header, *rows) if line)


CLEAN = log(HEADER, "{t},{gpu},{util},{watts},9000,{mem},,,")
QUERY = "timestamp, index, utilization.gpu [%], utilization.memory [%], power.draw [W]"
QUERY_ROW = "{at:%Y/%m/%d %H:%M:%S}.123, {gpu}, {util} %, {mem} %, {watts} W"
DMON = "# gpu  pwr gtemp  sm  mem  enc\n# Idx    W     C   %    %    %"
DCGMI = "#Entity  GRACT  GPUTL  MCUTL  POWER\nID                            W"


@pytest.fixture
def findings(replay_json):
    def run(content, *flags):
        found = replay_json(content, *flags)["findings"]
        return [{key: finding[key] for key in HANG[0]} for finding in found]

    return run


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (CLEAN, ()),
        (log(QUERY, QUERY_ROW), ()),
        (log(QUERY, QUERY_ROW.replace("} %", "}").replace(" W", "")), ()),
        (log("", QUERY_ROW), ("--columns", re.sub(r" \[.\]| ", "", QUERY))),
        (log(QUERY.replace(" index,", ""), QUERY_ROW.replace(" {gpu},", "")), ("--gpus", 2)),
        (log(DMON, "  {gpu}  {watts}  -  {util}  {mem}  0"), ("--interval", "30s")),
        (
            log("#Time gpu pwr sm mem\n#HH:MM:SS Idx W % %", " {at:%T} {gpu} {watts} {util} {mem}"),
            (),
        ),
        (log("#Date Time gpu sm mem", " {at:%Y%m%d} {at:%T} {gpu} {util} {mem}"), ()),
        (log(DCGMI, "GPU {gpu}  {share}  N/A  {mem}  {watts}"), ("--interval", "30s")),
    ],
    ids=[
        *("csv", "query", "query-nounits", "query-noheader", "query-noindex"),
        *("dmon", "dmon-time", "dmon-date", "dcgmi"),
    ],
)
def test_every_log_format_gives_the_same_finding(findings, content, flags):
    assert findings(content, *flags) == HANG


SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-no-mark": CLEAN.encode("utf-16-le"),
    "utf-16-big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "utf-16-cut-in-a-letter": CLEAN.encode("utf-16")[:-1],
    "utf-16-joined": CLEAN.encode("utf-16") * 2,
    "windows-1252": f"Lauf für Jörg\n{CLEAN}".replace("9000", "9\xa0000").encode("cp1252"),
    "shift-jis": f"学習の記録\n{CLEAN}".encode("shift_jis"),
    "windows-1252-units": CLEAN.replace(",97,310.5", ",97\xa0%,310.5\xa0W").encode("cp1252"),
    "long-title": f"{'─' * 400}\n{CLEAN}",
    "long-notes": log(
        f"{HEADER},note", "{t},{gpu},{util},{watts},9000,{mem},,,," + "記録" * 200
    ).strip(),
    "a-leading-zero": f"\0{CLEAN}",
    "megabytes-of-zeros": bytes(2**21 + 1) + CLEAN.encode() + bytes(2**21),
    "bom-and-a-stray-byte": CLEAN.encode("utf-8-sig") + b"# \x81\xff\n",
    "zeros-after-a-crash": CLEAN.replace("\n600,0", "\n" + "\0" * 4000 + "600,0"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip-of-utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "shuffled": "\n".join([HEADER, *random.Random(1).sample(CLEAN.splitlines()[1:], len(SAMPLES))]),
    "sorted-by-util": "\n".join(
        [HEADER, *sorted(CLEAN.splitlines()[1:], key=lambda line: line.split(",")[2])]
    ),
    "halves-swapped": "\n".join([HEADER, *CLEAN.splitlines()[61:], *CLEAN.splitlines()[1:61]]),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal-commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal-commas-in-threes": CLEAN.replace(",", ";")
    .replace(".", ",")
    .replace("310,5", "310,500"),
    "tabs": CLEAN.replace(",", "\t"),
    "blank-rows": CLEAN.replace("\n", "\n\n,,,,,,,,\n"),
    "na-cells": CLEAN.replace(",,,\n", ",N/A,[Not Supported],-\n"),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "thousands": CLEAN.replace("9000", '"9,000.5"'),
    "title": f"GPU log, util and power\nsep=,\n{CLEAN}",
    "upper-case": CLEAN.upper(),
    "header-again": CLEAN.replace("\n600,0", f"\n{HEADER}\n600,0"),
    "newest-first": "\n".join([HEADER, *reversed(CLEAN.splitlines()[1:])]),
    "rows-twice": CLEAN + CLEAN,
    "cut-short": CLEAN + "1800,0,9",
    "three-decimals": log("t,gpu,util,mem_util", "{t}.001,{gpu},{util},{mem}").replace(
        "\n0.001", "\n0"
    ),
    "sentinels": CLEAN.replace(",,,\n", ",2147483632,,\n"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_how_a_file_was_saved_makes_no_difference(findings, form):
    assert findings(SAVED_AS[form]) == HANG


# U+4E0A and U+4E2C hold the bytes of a line end and of a comma.
NOT_ASCII = log(
    "Zeit [µs],host,gpu,util,mem_util,power_w,mem_used_mib,sm_active",
    "{t}000000,上丬海,{gpu},{util}\xa0%,{mem},{watts},9\u202f000,\u2013",
)
NOT_ASCII_AS = {
    **{name: NOT_ASCII.encode(name) for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32")},
    "stray-byte": b"# \xb0C\n" + NOT_ASCII.encode(),
    "utf-16-cut": (NOT_ASCII + "#1").encode("utf-16")[:-1],
    "zeros-after-rotation": bytes(4097) + NOT_ASCII.encode(),
}


@pytest.mark.parametrize("form", NOT_ASCII_AS)
def test_no_row_is_lost_for_a_letter_outside_ascii(replay_json, form):
    found = replay_json(NOT_ASCII_AS[form], "--column", "time=Zeit [µs]")
    assert (found["skippedLines"], found["duration"]) == (0, 1770)
    assert [{key: it[key] for key in HANG[0]} for it in found["findings"]] == HANG


@pytest.mark.parametrize(
    "rest", [CLEAN.encode(), b"9" + CLEAN.encode("utf-16-le")], ids=["utf-8", "shifted"]
)
def test_text_that_does_not_go_on_as_it_began_is_refused_and_not_skipped(replay, rest):
    result = replay(CLEAN.encode("utf-16") + rest)
    assert (result.code, "line 122: is not text in the encoding" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        (HEADER, "no samples"),
        (
            log("", QUERY_ROW),
            "line 1: no header names the columns. Name them in order with --columns",
        ),
        (log(DMON, "{gpu} {watts} - {util} {mem} 0"), "with --interval"),
        (CLEAN.replace(",97,", ",lots,"), "line 2: 'lots' in column 'util' is not a number"),
        (CLEAN.replace("90.5", "90,5,1"), "line 22: has 11 value(s)"),
        (CLEAN.replace(",0,0,", ",,0,"), "line 22: '' in column 'gpu' names no GPU"),
        (log(HEADER, "{at:%d/%m/%Y %T},{gpu},{util},,,,,,"), "Write the year first"),
        (CLEAN.replace("310.5", "310.5 kW"), "line 2: '310.5 kW' in column 'power_w' has the unit"),
        ("t;gpu;util;mem_used_mib\n0;0;97;9,000\n", "decimal comma or a thousands mark"),
        (
            "t;gpu;util\n" + "".join(f"{t:_};0;97\n" for t in range(0, 2700, 30)).replace("_", "."),
            "line 36: '1.020' in column 't' may hold a thousands mark",
        ),
        (re.sub(r"\n\d+[39]0,", "\n#VALUE!,", CLEAN), "'#VALUE!' in column 't'"),
        (CLEAN.encode().replace(b",97,", b",9\xb7,"), "in column 'util' is not a number"),
        ("t,gpu,power_w\n0,0,100\n", "line 1: no column has GPU utilization"),
        ("t,gpu,util\n0,0,N/A\n", "no valid GPU utilization"),
        (b"PK\x03\x04\x14\x00\x06\x00\x08\x00!", "not a text log"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_a_message_that_names_the_line_and_the_cause(replay, content, words):
    result = replay(content)
    assert (result.code, result.out) == (2, "")
    assert words in result.err


@given(st.integers(0, 400), st.integers(0, 12), st.text(',;"\t\n\r .:-#e0919NA[]\0٣', max_size=8))
def test_no_damage_to_a_file_gives_a_traceback(replay, position, length, noise):
    assert replay(CLEAN[:position] + noise + CLEAN[position + length : 600]).code in (0, 2)


def test_a_missing_file_is_bad_input(gpuwarden, tmp_path):
    result = gpuwarden("replay", tmp_path / "absent.csv")
    assert (result.code, "No such file" in result.err) == (2, True)


def test_a_spell_that_ends_has_an_until(findings):
    (finding,) = findings(CLEAN + "1800,0,97,310,9000,40,,,\n")
    assert finding["until"] == 1800


def test_a_gap_in_a_log_is_not_evidence(findings):
    assert findings(f"{HEADER}\n0,0,0,90,9000,0,,,\n900000000,0,0,90,9000,0,,,\n") == []


@pytest.mark.parametrize(
    "text", ["deadlocked: {after: 10m}", "kind: GPUWorkload\nspec: {deadlocked: {after: 10m}}"]
)
def test_rules_override_the_built_ins(findings, tmp_path, text):
    (tmp_path / "rules.yaml").write_text(text)
    assert findings(CLEAN, "--rules", tmp_path / "rules.yaml")[0]["at"] == 915


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("idle: {after: soon}", "idle.after: 'soon' is not a duration such as"),
        ("idle: {after: 30}", "idle.after: '30' is not a duration such as"),
        ("idel: {after: 1m}", "idel"),
        ("idle: {action: Kill}", "'Ignore', 'Annotate' or 'Reclaim'"),
        ("idle: [", "not valid YAML"),
        ("- 1", "must hold rules"),
        ("", "must hold rules"),
    ],
)
def test_bad_rules_are_refused(replay, tmp_path, text, words):
    (tmp_path / "rules.yaml").write_text(text)
    result = replay(CLEAN, "--rules", tmp_path / "rules.yaml")
    assert (result.code, words in result.err) == (2, True)


def test_text_from_a_file_cannot_drive_the_terminal(replay):
    result = replay(CLEAN.replace(",0,0,", ",[red]\x1b[2J,0,").replace(",0,97", ",[red]\x1b[2J,97"))
    assert "[red]\ufffd[2J" in result.out
    assert "\x1b" not in result.out


@needs_recordings
@pytest.mark.parametrize(
    ("name", "flags", "gpus", "duration"),
    [
        ("nvidia-smi-dmon_p40.log", (), 4, 2132),
        ("nvidia-smi-query_header_units.csv", (), 1, 30),
        ("nvidia-smi-query_a100_nounits.csv", (), 1, 299),
        ("nvidia-smi-query_noheader.csv", ("--columns", "timestamp,util,mem,fb,x,x,pwr"), 1, 1500),
        ("dcgmi-dmon_h100_stable_diffusion.log", ("--interval", "50ms"), 1, 13),
        ("dcgmi-dmon_v100_lstm.log", ("--interval", "1s"), 1, 246),
    ],
)
def test_real_logs_are_read(gpuwarden, name, flags, gpus, duration):
    report = json.loads(gpuwarden("replay", RECORDINGS / "raw" / name, "-o", "json", *flags).out)
    assert (len(report["gpus"]), report["findings"]) == (gpus, [])
    assert report["duration"] == pytest.approx(duration, abs=1.5)


@pytest.mark.parametrize("arguments", [["--help"], ["replay", "gpu.csv"]])
def test_help_and_replay_import_neither_kopf_nor_the_kubernetes_client(arguments, tmp_path):
    (tmp_path / "gpu.csv").write_text(CLEAN)
    command = [sys.executable, "-X", "importtime", "-m", "gpuwarden", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", result.stderr))
    assert "gpuwarden" in imported
    assert not imported & {"kopf", "kubernetes", "aiohttp", "requests", "rattler"}


def test_it_says_when_an_earlier_pause_has_lengthened_the_clocks(gpuwarden, tmp_path):
    busy = [t < 300 or 2100 <= t < 2400 for t in range(0, 5100, 30)]
    rows = (f"{30 * n},0,{97 * on},{90 + 200 * on},9000,{40 * on},,," for n, on in enumerate(busy))
    (tmp_path / "log.csv").write_text("\n".join([HEADER, *rows]))
    result = json.loads(gpuwarden("replay", tmp_path / "log.csv", "-o", "json").out)
    assert [finding["since"] for finding in result["findings"] if finding["since"] > 2100] == []
    assert re.search("pause of (29|30)m.* at least (59m|1h)", result["notes"][0])
