"""Headless Chromium, driven over its DevTools pipe, so that no driver is needed."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

PHONE, TABLET, DESKTOP = 360, 901, 1280
MARKUP = """</style></title>"'><img src=x onerror=alert(1)><script>alert(1)</script>{{ 7*7 }}"""
NAMES = ("chromium-headless-shell", "google-chrome", "chromium", "chromium-browser")
FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # A page that did ask for something is heard asking, and reaches nothing.
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
COMPLAINTS = (
    "Log.entryAdded",
    "Runtime.consoleAPICalled",
    "Runtime.exceptionThrown",
    "Page.javascriptDialogOpening",
)


def find_chromium():
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)


class Tab:
    def __init__(self, process):
        self._process, self._ids, self._events, self._address = process, count(1), [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self._address = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._address}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._receive()).get("id") != request["id"]:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        text = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has ended"
            text += byte
        message = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

    def _heard(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    def open(self, path, width=1280, scheme="light", media="screen"):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", media=media, features=features)
        self._events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self._heard("Page.loadEventFired"):
            self._receive()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The value of `expression` for each matching element, which it knows as `one`."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map(one => {expression})")

    def text(self, selector="body"):
        return " ".join(" ".join(self.each(selector, "one.innerText")).split())

    @property
    def complaints(self):
        return self._heard(*COMPLAINTS)

    @property
    def requests(self):
        urls = (request["request"]["url"] for request in self._heard("Network.requestWillBeSent"))
        return [url for url in urls if not url.startswith("data:")]


def unfold(page):
    page.each("details", "one.open = true")


def check_page(page, path):
    """It fits the screen, can be read, fetches nothing and logs nothing."""
    unfold(page)
    assert page.each("html", "one.scrollWidth - one.clientWidth") == [0]
    assert min(page.each("small, td, text, p", "parseFloat(getComputedStyle(one).fontSize)")) >= 12
    assert page.requests == [path.as_uri()]
    assert page.complaints == []
    assert not {"None", "nan", "inf", "-0"} & set(page.text().split())


@contextmanager
def chromium(program, profile):
    # It refuses to start as root with its sandbox on.
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    # It reads descriptor 3 and writes descriptor 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
    command = [*shell, program, *FLAGS, *as_root, f"--user-data-dir={profile}"]
    # Leaving the block closes the pipe, which ends the browser.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Tab(process)
