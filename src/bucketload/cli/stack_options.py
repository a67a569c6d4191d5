"""Gives a command the four options that choose a stack, and finds that stack for it."""

from collections.abc import Callable
from functools import partial
from inspect import Signature, signature
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Option

from bucketload.cli.options import STACK_PANEL, ConfigEnv

if TYPE_CHECKING:
    from bucketload.client import Stack

# These are the types of a command's first parameter. They name `Stack` as text, so that `--help` need not import boto3.
ChosenStack: TypeAlias = "Stack"
FindStack: TypeAlias = Callable[[], "Stack"]


def with_stack_options(command: Callable[..., None]) -> Callable[..., None]:
    """Returns the command as Typer must see it: without its first parameter, and with the four options at the end.

    If that parameter is called `stack`, it gets the stack. A command that checks its arguments before it calls AWS
    names it `find_stack`, and gets a function that finds the stack.
    """
    first, *own = signature(command).parameters.values()

    def run(
        *,
        stack_name: Annotated[
            str | None,
            Option("--stack", help="Default: from samconfig.toml, else bucketload.", rich_help_panel=STACK_PANEL),
        ] = None,
        profile: Annotated[str | None, Option(help="The AWS profile.", rich_help_panel=STACK_PANEL)] = None,
        region: Annotated[str | None, Option(help="The AWS region.", rich_help_panel=STACK_PANEL)] = None,
        config_env: ConfigEnv = None,
        **arguments: Any,
    ) -> None:
        from bucketload.cli.connection import connect

        find_stack = partial(connect, stack_name, profile, region, config_env)
        command(find_stack() if first.name == "stack" else find_stack, **arguments)

    *options, _ = signature(run).parameters.values()
    run.__signature__ = Signature([*own, *options])  # type: ignore[attr-defined]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return run
