"""A route, as the administrator writes it: a webhook, and which news it gets."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gpuwarden.api.model import Duration
from gpuwarden.api.policy import Selector
from gpuwarden.api.spec import Written
from gpuwarden.api.terms import WASTE
from gpuwarden.api.times import parse_duration
from gpuwarden.paths import PATH_ADVICE, why_not_found
from gpuwarden.plan.selectors import selects

EVENTS = (
    *map(str, WASTE),
    *("Held", "Unknown", "NodeCheck", "RulesOverruled", "SnoozeUnreadable", "NotResumed"),
    "LongHostWork",
    "InvalidAnnotation",
    *("Acting", "Reclaimed", "Rescaled", "Restarted", "Stuck", "Restored", "Reverted", "Expired"),
)
_LABEL_KEY = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_NAME = re.compile("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
# Slack allows a webhook one post a second.
_MIN_INTERVALS = {"Slack": "1s", "Json": "100ms"}


def _known_events(events: list[str]) -> list[str]:
    for event in (event for event in events if event not in EVENTS):
        raise ValueError(f"{event[:40]!r} is not an event. Choose from {', '.join(EVENTS)}")
    return events


def _label_key(key: str) -> str:
    if not _LABEL_KEY.fullmatch(key):
        raise ValueError("must be the name of a label or annotation, such as example.org/owner")
    return key


def _name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("must be at most 63 lower-case letters, digits and dashes")
    return name


def _time_of_day(value: object) -> time:
    # Without quotes, YAML reads 17:30 as the number 1050.
    if not (found := re.fullmatch("([01]?[0-9]|2[0-3]):([0-5][0-9])", str(value))):
        raise ValueError('must be a time of day from "00:00" to "23:59", in quotes')
    return time(int(found[1]), int(found[2]))


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("is not a known time zone. Give one such as Europe/Berlin") from None
    return name


def _has_fitting_values(selector: Selector) -> Selector:
    """For a GPUPolicy, the API server checks this."""
    for term in selector.match_expressions or ():
        if (term.operator in ("In", "NotIn")) != bool(term.values):
            raise ValueError("In and NotIn need values; Exists and DoesNotExist take none")
    return selector


class DigestSchedule(Written):
    at: Annotated[time, BeforeValidator(_time_of_day)]
    time_zone: Annotated[str, AfterValidator(_time_zone)] | None = None

    def due_on(self, day: date) -> float:
        return datetime.combine(day, self.at, self._zone).timestamp()

    def latest_day(self, now: float) -> date:
        """The last day whose digest has come due."""
        today = datetime.fromtimestamp(now, self._zone).date()
        return today if self.due_on(today) <= now else today - timedelta(days=1)

    @property
    def _zone(self) -> tzinfo:
        return ZoneInfo(self.time_zone) if self.time_zone else UTC


class Route(Written):
    name: Annotated[str, AfterValidator(_name)] | None = None
    namespaces: list[str] = Field(default=["*"])
    namespace_selector: Annotated[Selector, AfterValidator(_has_fitting_values)] | None = None
    events: Annotated[list[str], AfterValidator(_known_events)] | None = None
    url: str | None = Field(default=None, pattern="^https?://")
    url_file: Path | None = None
    format: Literal["Json", "Slack"] = "Json"
    mention: Annotated[str, AfterValidator(_label_key)] | None = None
    require_delivery: bool = False
    min_interval: Duration | None = None
    digest: DigestSchedule | None = None

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.url) == bool(self.url_file):
            raise ValueError("give one of url and urlFile")
        if self.url_file and (cause := why_not_found(self.url_file, regular=True)):
            raise ValueError(f"urlFile cannot be read: {cause}. {PATH_ADVICE}")
        return self

    @model_validator(mode="after")
    def _gets_what_it_requires(self) -> Self:
        if self.require_delivery and not any(map(self.takes, WASTE)):
            raise ValueError(
                f"requireDelivery waits for warnings, so events needs one of {', '.join(WASTE)}"
            )
        return self

    @property
    def address(self) -> str:
        """What tells its webhook from others. It may be a secret, so it is never shown."""
        return self.url or str(self.url_file)

    @property
    def seconds_between_posts(self) -> float:
        return parse_duration(self.min_interval or _MIN_INTERVALS[self.format])

    def takes(self, event: str) -> bool:
        return self.events is None or event in self.events

    @property
    def selects_by_labels(self) -> bool:
        return bool(self.namespace_selector and any(self.namespace_selector.to_json().values()))

    @property
    def covers_everything(self) -> bool:
        return "*" in self.namespaces and not self.selects_by_labels

    def covers(self, namespace: str, labels: Mapping[str, str]) -> bool:
        selector = self.namespace_selector.to_json() if self.namespace_selector else {}
        is_named = any(fnmatchcase(namespace, pattern) for pattern in self.namespaces)
        return is_named and selects(selector, labels)


def route_name(position: int, route: Route) -> str:
    return route.name or f"routes[{position}]"
