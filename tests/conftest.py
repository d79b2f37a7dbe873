import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.command", "tests.support.driver"]
pytest.register_assert_rewrite("tests.support.cluster", "tests.report.browser")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

_SERVER_FIXTURES = {
    *("box", "admin", "_programs", "tab", "past", "week", "guarded", "standin_libraries"),
    *("prometheus_url", "empty_prometheus_url", "victoria_metrics_url", "fleet_url"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker("servers")
