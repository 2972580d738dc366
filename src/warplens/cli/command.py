"""What warplens adds to Click's commands: help in sections, examples, and advice on options."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import click

_WIDEST_TERM = 25
_WIDEST_EXAMPLE = 40
_NARROWEST_TEXT = 36


class _Formatter(click.HelpFormatter):
    """Breaks lines between words only, where Click would split `--keep-going`."""

    def write_text(self, text: str) -> None:
        self.write(
            "\n".join(self._filled(part, self.current_indent) for part in text.split("\n\n"))
        )

    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = _WIDEST_TERM, col_spacing: int = 2
    ) -> None:
        rows = list(rows)
        width = max((len(term) for term, _ in rows if len(term) <= col_max), default=0)
        margin = self.current_indent + width + col_spacing
        if not width or self.width - margin < _NARROWEST_TEXT:
            margin = self.current_indent + 4
        for term, text in rows:
            term, filled = " " * self.current_indent + term, self._filled(text, margin)
            fits = len(term) + col_spacing <= margin
            self.write(term + filled[len(term) :] if fits else f"{term}\n{filled}")

    def _filled(self, text: str, margin: int) -> str:
        words = " ".join(text.split())
        lines = textwrap.wrap(
            words, self.width - margin, break_long_words=False, break_on_hyphens=False
        )
        return "".join(f"{' ' * margin}{line}\n" for line in lines)


class _Context(click.Context):
    formatter_class = _Formatter


class Command(click.Command):
    context_class = _Context

    def __init__(
        self,
        *args: Any,
        examples: Mapping[str, str] | None = None,
        sections: Mapping[str, str] | None = None,
        instead: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        """`examples` has what each command line does, `sections` a title for the option that
        begins each, and `instead` advice for options that a user may expect in vain."""
        super().__init__(*args, **settings)
        self.context_settings["help_option_names"] = ["-h", "--help"]
        self.examples = examples or {}
        self._sections, self._instead = sections or {}, instead or {}

    def sections_of_help(self, ctx: click.Context) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        sections: dict[str, list[tuple[str, str]]] = {}
        title = "Options"
        for option in self.get_params(ctx):
            title = self._sections.get(option.opts[-1], title)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                # The record's own text ends in ranges such as 0<=x<=9223372036854775807.
                section = "Options" if "--help" in option.opts else title
                sections.setdefault(section, []).append((record[0], option.help or ""))
        yield from sections.items()

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, rows in self.sections_of_help(ctx):
            with formatter.section(title):
                formatter.write_dl(rows)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """A group's commands are among its sections."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.examples:
            with formatter.section("Examples"):
                are_short = max(map(len, self.examples)) <= _WIDEST_EXAMPLE
                formatter.write_dl(list(self.examples.items()), _WIDEST_EXAMPLE * are_short)

    def invoke(self, ctx: click.Context) -> Any:
        """A trace whose tables were forged may trip any analysis."""
        traces = [ctx.params[str(p.name)] for p in self.params if p.type.name == "trace"]
        traces = [trace for trace in traces if isinstance(trace, Path)]
        if not traces:
            return super().invoke(ctx)
        from warplens.trace import manifest

        with manifest.interpreting(*traces):
            return super().invoke(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            name = error.option_name
            if advice := self._instead.get(name) or _owners(ctx, name):
                raise click.UsageError(f"No such option {name!r} here. {advice}", ctx) from None
            raise


def _owners(ctx: click.Context, option: str) -> str | None:
    """A sentence on the commands that do have the option."""
    root = ctx.find_root()
    if not isinstance(group := root.command, click.Group):
        return None
    owners = [
        f"`warplens {name}`"
        for name in group.list_commands(root)
        if (command := group.get_command(root, name))
        and any(option in each.opts for each in command.params)
    ]
    return f"It belongs to {', '.join(owners)}." if owners else None
