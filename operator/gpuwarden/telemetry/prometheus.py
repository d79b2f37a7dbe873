"""A Prometheus client for which a slow, failed or partial answer is an error."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
from msgspec import DecodeError, Raw
from prometheus_api_client import PrometheusConnect
from urllib3.util.retry import Retry

from gpuwarden.api.model import Json
from gpuwarden.errors import GpuwardenError, InputError
from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.answers import (
    Answer,
    Labels,
    Points,
    read_answer,
    read_error,
    read_instant,
    read_range,
)
from gpuwarden.telemetry.refusals import URL_SETTING, Refusal
from gpuwarden.telemetry.signing import Signer, SigningError, signer_for

# Thanos and VictoriaMetrics answer with whatever they have, unless told not to.
_WHOLE_ANSWERS = {"partial_response": "false", "deny_partial_response": "1"}
# VictoriaMetrics would otherwise hide the newest 30 seconds, and move long ranges off our grid.
_AS_ASKED = {"latency_offset": "1ms", "nocache": "1"}
_LONGEST_URL_QUERY = 3000
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
TOO_LARGE = "QueryTooLarge"
LARGEST_ANSWER = 64 * 2**20
# One quick retry covers a kept-alive connection that the server has closed. A sweep has dozens of
# queries, so a store that sheds one now and then must get more chances.
_RETRY = Retry(
    connect=1,
    read=1,
    other=1,
    status=2,
    status_forcelist=(429, 500, 502, 503, 504),
    allowed_methods=("GET", "POST"),
    backoff_factor=0.1,
    raise_on_status=False,
    respect_retry_after_header=False,
)
_Result = TypeVar("_Result")


class TelemetryError(GpuwardenError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class _Session(requests.Session):
    """Makes up for the library, which drops warnings and puts every query in the URL."""

    def __init__(self, access: Access, signer: Signer | None) -> None:
        super().__init__()
        self._access = access
        self._signer = signer
        self._hints = _WHOLE_ANSWERS | _AS_ASKED
        self.verify = str(access.ca_file) if access.ca_file else True
        if certificate := access.cert_file:
            self.cert = (str(certificate), str(access.key_file or certificate))

    def request(self, method: str | bytes, url: str | bytes, *_: Any, **options: Any) -> Any:
        params, hints, signer = options.pop("params"), self._hints, self._signer
        is_post = len(params["query"]) > _LONGEST_URL_QUERY or (signer and signer.needs_post)
        options |= {"headers": self._access.http_headers(), "auth": signer}
        # A redirect would carry Amazon's session token to another host.
        options |= {"stream": True, "allow_redirects": signer is None}
        form: dict[str, Any] = {"data" if is_post else "params": params | hints}
        with super().request("POST" if is_post else method, url, **options, **form) as response:
            body = _bounded_body(response)
        if response.status_code != 200:
            refusal = Refusal.of(response.status_code, read_error(body), bytes(body[:2000]))
            # Learnt from the answer, since a proxy in front of the store hides which one it is.
            if refusal.unknown_parameters & hints.keys():
                self._hints = {}
                return self.request(method, url, **options, params=params)
            advice = refusal.advice(signer.role if signer else None)
            raise TelemetryError(
                TOO_LARGE if refusal.is_over_a_limit else "PrometheusError",
                f"Prometheus answered {refusal.status} {response.reason}. {advice}".strip(),
            )
        _require_whole(answer := read_answer(body))
        # The library would parse it again, and more slowly.
        response.json = lambda **_: {"data": {"result": answer.data.result}}  # type: ignore[method-assign]
        return response


def _bounded_body(response: requests.Response) -> bytearray:
    body = bytearray()
    for chunk in response.iter_content(2**20):
        body += chunk
        if len(body) > LARGEST_ANSWER:
            raise TelemetryError(
                TOO_LARGE,
                f"An answer from Prometheus is over {LARGEST_ANSWER // 2**20} MiB. Narrow it with "
                "--prometheus-label, or divide the cluster with --namespace-selector.",
            )
    return body


def _require_whole(answer: Answer) -> None:
    # Some versions file hints about a query's style among the warnings.
    warnings = [w for w in answer.warnings or [] if not str(w).startswith("PromQL info")]
    if warnings or answer.is_partial:
        detail = str(warnings[0])[:200] if warnings else "isPartial"
        raise TelemetryError("PartialAnswer", f"Prometheus gave a partial answer: {detail}")


class Prometheus:
    def __init__(self, url: str, access: Access) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError("--prometheus-url must look like http://prometheus.monitoring:9090")
        host = parts.hostname or ""
        if access.auth and parts.scheme != "https" and host not in _LOOPBACK:
            raise InputError("--prometheus-auth sends credentials only to an https:// URL")
        signer = signer_for(access.auth, host, access.timeout) if access.auth else None
        # Errors reach tenants through status, so they must not carry a password.
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self.matchers = access.matchers
        self.takes_long_queries = True
        """Until it has refused one."""
        self._timeout = access.timeout
        self._client = PrometheusConnect(
            url.rstrip("/"),
            session=_Session(access, signer),
            timeout=access.timeout,
            retry=_RETRY,
        )

    def now(self) -> float:
        """The time by Prometheus's own clock."""
        result = self.query("vector(time())")
        if not result:
            raise TelemetryError("PrometheusError", "Prometheus did not tell the time.")
        return float(result[0]["value"][1])

    def query(self, query: str, at: int | None = None) -> list[Json]:
        when = {} if at is None else {"time": at}
        return self._ask(self._client.custom_query, read_instant, query, **when)

    def query_range(
        self, query: str, start: int, end: int, step: int
    ) -> list[tuple[Labels, Points]]:
        first, last = (datetime.fromtimestamp(at, UTC) for at in (start, end))
        return self._ask(self._client.custom_query_range, read_range, query, first, last, str(step))

    def _ask(
        self,
        call: Callable[..., Raw],
        read: Callable[[Raw, str], _Result],
        query: str,
        *arguments: object,
        **more: int,
    ) -> _Result:
        params = {**more, "timeout": f"{self._timeout:g}"}
        try:
            return read(call(query, *arguments, params=params), query)
        except DecodeError:
            raise TelemetryError(
                "PrometheusError", f"The answer is not from a Prometheus API. Check {URL_SETTING}."
            ) from None
        except SigningError as error:
            raise TelemetryError("PrometheusUnreachable", str(error)) from None
        except (OSError, ValueError) as error:
            raise TelemetryError("PrometheusUnreachable", self._explain(error)) from None

    def _explain(self, error: Exception) -> str:
        if isinstance(error, ValueError) or not isinstance(error, requests.RequestException):
            return "A credential file for Prometheus cannot be read, or is not one line of text."
        if isinstance(error, requests.exceptions.SSLError):
            return (
                f"TLS to Prometheus at {self.address} failed. "
                "Check that it serves HTTPS, --prometheus-ca-file, and --prometheus-cert-file "
                "if it wants one."
            )
        if isinstance(error, requests.Timeout) or "timed out" in str(error):
            return f"Prometheus at {self.address} did not answer in {self._timeout:g}s."
        return f"Prometheus at {self.address} cannot be reached. Check {URL_SETTING}."
