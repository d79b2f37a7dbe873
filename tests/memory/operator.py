"""One replica of the real operator, in this process."""

from functools import cache

import typer

from gpuwarden.cli import run
from gpuwarden.cli.main import app
from gpuwarden.controller.manager.custom_kinds import announce_custom_kinds
from gpuwarden.controller.manager.loop import Loop
from gpuwarden.controller.manager.permissions import (
    cluster_rules,
    namespace_rules,
    node_rules,
    public_rules,
)
from gpuwarden.kube.client import ApiError
from tests.memory.client import MemoryClient
from tests.memory.clock import InlinePool
from tests.memory.telemetry import MemorySource

# As an administrator might grant it, for a kind that gpuwarden does not know.
_OWN_KINDS = {"apiGroups": ["example.org"], "resources": ["experiments"], "verbs": ["patch"]}


class Killed(BaseException):
    """Ends the operator in the middle of a request, as kill -9 would."""


@cache
def _settings(flags):
    command = typer.main.get_command(app).commands["run"]
    with command.make_context("run", list(flags)) as context:
        return run.read_settings(context.params)


class Operator:
    def __init__(self, cluster, flags):
        self.flags = flags
        # A file may have changed since the last start.
        read = (
            _settings.__wrapped__ if {"--notifications", "--custom-kinds"} & {*flags} else _settings
        )
        self.settings = settings = read(flags)
        rules = [
            *cluster_rules(settings.dry_run, settings.kinds),
            *namespace_rules(),
            *node_rules(),
        ]
        rules += [_OWN_KINDS, *(public_rules() if settings.custom_kinds else ())]
        self.api = MemoryClient(cluster.server, cluster.namespace, rules)
        self.api.intercept = cluster.pass_on
        source = MemorySource(cluster.prometheus, settings.step)
        self.loop = Loop(self.api, source, settings, cluster.clock, lambda _: InlinePool())
        send = self.loop.notifier.send

        def collect(news, *more, **named):
            cluster.notifications.append(news)
            send(news, *more, **named)

        self.loop.notifier.send = collect
        self.has_started = False
        self._changes = []

    def watch(self, resource, body, deleted):
        self._changes.append((resource, body, deleted))

    def run(self):
        """What its threads do in one moment: the watches, the Lease, the loop and the posts."""
        changes, self._changes, relister = self._changes, [], self.loop.relister
        try:
            if not self.has_started:
                if self.loop.lease:
                    self.loop.lease.contend()
                self.loop.fill()
                announce_custom_kinds(self.api, self.settings)
                self.has_started = True
            for resource, body, deleted in changes:
                if resource in relister.store.watched:
                    relister.store.put(resource, body)
                    if deleted:
                        relister.store.remove(resource, body["metadata"]["uid"])
            relister.relist_due()
        except ApiError:
            if not self.has_started:
                return  # it exits, and is started again
        if self.loop.lease:
            self.loop.lease.contend()
        self.loop.turn_if_due()
        self.loop.notifier.turn()

    def metric(self, name, **labels):
        return self.loop.reporting.metrics.registry.get_sample_value(f"gpuwarden_{name}", labels)
