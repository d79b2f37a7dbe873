"""Takes the README's picture: the top of the report of the demo's simulated week."""

import subprocess
import sys
import time
from base64 import b64decode
from contextlib import closing
from pathlib import Path

from gpuwarden.sandbox.binaries import fetch_servers
from gpuwarden.sandbox.processes import Processes, clean_environment
from gpuwarden.sandbox.teams import TEAMS
from gpuwarden.sandbox.week import GPUS, load_week
from tests.report.browser import chromium, find_chromium

WIDTH, LEAST_HEIGHT, SCALE = 1100, 1100, 1.5
# The picture is seen apart from the demo, so it carries its own caption.
CAPTION = f"""
const caption = document.createElement("div");
caption.textContent = "Simulated data: a made-up week of {GPUS} GPUs and {len(TEAMS)} teams";
caption.style.cssText = "margin-bottom: 18px; padding: 8px; text-align: center; "
    + "font-weight: 600; background: #fdf0c8";
document.body.prepend(caption);
"""


def take_picture(picture):
    if not (program := find_chromium()):
        sys.exit("Install Chromium, or name it in the variable CHROMIUM.")
    with closing(Processes()) as processes:
        page = processes.folder / "report.html"
        week = load_week(processes, fetch_servers(), time.time())
        command = [sys.executable, "-m", "gpuwarden", *week.report(page)]
        subprocess.run(command, check=True, env=clean_environment())
        with chromium(program, processes.folder / "profile") as tab:
            tab.open(page, WIDTH)
            tab.evaluate(CAPTION)
            tops = tab.each("section", "one.getBoundingClientRect().top")
            height = min(top for top in tops if top > LEAST_HEIGHT)
            clip = {"x": 0, "y": 0, "width": WIDTH, "height": height - 1, "scale": SCALE}
            shot = tab.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
    picture.write_bytes(b64decode(shot["data"]))
    print(f"Wrote {picture}")


if __name__ == "__main__":
    take_picture(Path(sys.argv[1]))
