"""`warplens completion`."""

import click

from warplens.cli.command import Command

_TURNING_ON = {
    "bash": ("~/.bashrc", 'eval "$(warplens completion bash)"'),
    "zsh": ("~/.zshrc", 'eval "$(warplens completion zsh)"'),
    "fish": ("~/.config/fish/config.fish", "warplens completion fish | source"),
}


@click.command(cls=Command, examples={line: f"In {file}" for file, line in _TURNING_ON.values()})
@click.argument("shell", required=False, type=click.Choice(list(_TURNING_ON), case_sensitive=False))
@click.pass_context
def completion(ctx: click.Context, shell: str | None) -> None:
    """Turn on Tab completion in bash, zsh or fish.

    This prints a script for the shell to load. Tab then completes commands, options, traces,
    probes, GPUs, architectures and settings. Run your shell's line below to try it, and put it in
    the file to keep it.
    """
    from warplens.cli.app import COMPLETING
    from warplens.cli.shells import SHELLS

    if shell is None:
        click.echo(ctx.get_help())
    else:
        script = SHELLS[shell](ctx.find_root().command, {}, "warplens", COMPLETING)
        click.echo(script.source_template % script.source_vars(), nl=False)
