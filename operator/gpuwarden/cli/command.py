"""What every command does with its arguments before it runs."""

import re
from typing import Any

from typer.core import TyperCommand, TyperGroup

from gpuwarden.cli.help import format_help
from gpuwarden.cli.options import require_utf8
from gpuwarden.cli.output import say
from gpuwarden.errors import InputError

_CLUSTER_FLAGS = ("namespace", "context", "kubeconfig")
_NAMESPACE = re.compile("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_ADDRESS = re.compile(r"[-\w.:%]{1,253}", re.ASCII)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(format_help(self, ctx, formatter.width))


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(format_help(self, ctx, formatter.width))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer would write a required NAME as {NAME}."""
        arguments = (it for it in self.params if it.param_type_name == "argument")
        return ["[OPTIONS]", *(str(it.metavar) for it in arguments)]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """As in kubectl, the cluster's flags may stand before the command. They are passed on as
        flags, since a variable would win over a default."""
        before = ctx.parent.params if ctx.parent else {}
        own, passed = {parameter.name for parameter in self.params}, []
        for name in (name for name in _CLUSTER_FLAGS if before.get(name) is not None):
            if name in own:
                passed += [f"--{name}", str(before[name])]
            else:
                say(f"Note: --{name} has no effect on {self.name}.", stderr=True)
        return super().parse_args(ctx, [*passed, *args])

    def invoke(self, ctx: Any) -> Any:
        given = ctx.params
        for parameter in self.params:
            flag = parameter.opts[0] if parameter.opts[0].startswith("-") else parameter.metavar
            value = given.get(parameter.name)
            for item in value if isinstance(value, list | tuple) else [value]:
                if isinstance(item, str):  # a path may be any bytes
                    require_utf8(str(flag), item)
        if given.get("namespace") and not _NAMESPACE.fullmatch(given["namespace"]):
            raise InputError(
                "--namespace must be a name of at most 63 lower-case letters, digits and dashes"
            )
        if given.get("address") and not _ADDRESS.fullmatch(given["address"]):
            raise InputError("--address must be an IP address or a host name, such as 127.0.0.1")
        if self.name == "status" and given["all_namespaces"] and given["namespace"]:
            say("Note: --namespace has no effect with --all-namespaces.", stderr=True)
        return super().invoke(ctx)
