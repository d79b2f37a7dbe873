"""Reads the file of routes, at the start and whenever it changes."""

import logging
from pathlib import Path

from pydantic import Field

from gpuwarden.api.spec import Written
from gpuwarden.controller.publish.notifications.routes import Route
from gpuwarden.controller.settings_file import naming_errors, only_document, read_limited
from gpuwarden.errors import InputError
from gpuwarden.paths import require_file

log = logging.getLogger(__name__)

_FLAG = "--notifications"
MOST_ROUTES = 1000  # each may need a thread


class _Routes(Written):
    routes: list[Route] = Field(max_length=MOST_ROUTES)


def read_routes(path: Path | None) -> list[Route]:
    if path is None:
        return []
    require_file(_FLAG, path)
    with naming_errors(_FLAG, path):
        return _parse(read_limited(path))


class RoutesReloader:
    """Compares contents, since the kubelet updates a mounted file by swapping a link above it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: bytes | None = None
        self._loaded: bytes | None = None
        self._problem: str | None = None

    def check(self) -> list[Route] | None:
        """None unless the file has changed and is sound."""
        try:
            with naming_errors(_FLAG, self._path):
                data = read_limited(self._path)
                # A file that is half written may be valid, and lack a route.
                is_steady, self._seen = data == self._seen, data
                if not is_steady:
                    return None
                routes = None if data == self._loaded else _parse(data)
        except InputError as error:
            if str(error) != self._problem:
                log.error("%s. The earlier routes stay until the file is corrected", error)
            self._problem = str(error)
            return None
        self._loaded, self._problem = data, None
        return routes


def _parse(data: bytes) -> list[Route]:
    return _Routes.model_validate(only_document(data, "routes")).routes
