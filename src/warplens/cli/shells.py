"""Click's completion, made to cope with `KEY=`, with `--option=value` and with spaces in paths."""

import os
import re

from click import shell_completion
from click.shell_completion import CompletionItem, split_arg_string

_BASH = """\
%(complete_func)s() {
    local kind value
    while IFS=, read -r kind value; do
        case $kind in
            dir) compopt -o dirnames ;;
            file) compopt -o default ;;
            path) compopt -o filenames; COMPREPLY+=("$value") ;;
            plain) COMPREPLY+=("$value") ;;
        esac
    done < <(COMP_TYPED=${COMP_LINE:0:COMP_POINT} %(complete_var)s=bash_complete "${1/#\\~/$HOME}")
    if [[ ${COMPREPLY[0]-} == *= ]]; then compopt -o nospace; fi
}
complete -F %(complete_func)s %(prog_name)s
"""
_ZSH = """\
#compdef %(prog_name)s
%(complete_func)s() {
    local kind value meaning
    local -a whole keys
    COMP_WORDS="${words[*]}" COMP_CWORD=$((CURRENT - 1)) %(complete_var)s=zsh_complete \\
        ${~words[1]} | while read -r kind && IFS= read -r value && read -r meaning; do
        [[ $meaning == _ ]] && value=${value//:/\\\\:} || value+=:$meaning
        case $kind in
            dir) compset -P '--*='; _files -/ ;;
            file) compset -P '--*='; _files ;;
            *) [[ ${value%%%%:*} == *= ]] && keys+=("$value") || whole+=("$value") ;;
        esac
    done
    (( $#whole + $#keys )) && _describe %(prog_name)s whole -- keys -S ''
    (( compstate[nmatches] ))
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    %(complete_func)s "$@"
else
    (( $+functions[compdef] )) || { autoload -U compinit && compinit }
    compdef %(complete_func)s %(prog_name)s
fi
"""


class _WholeWords(shell_completion.ShellComplete):
    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        """Click completes only the value of `--option=value`, where shells replace the word."""
        items = super().get_completions(args, incomplete)
        if option := re.match(r"--[^=]+=", incomplete):
            for item in items:
                item.value = option[0] + item.value
        return items


class _Bash(shell_completion.BashComplete):
    """Bash's words end at each `=` and `:`, so this reads the line, and replaces the last part."""

    source_template = _BASH

    def get_completion_args(self) -> tuple[list[str], str]:
        _, *args, last = split_arg_string(os.environ["COMP_TYPED"] + "\0")
        return args, last.removesuffix("\0")

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        kept = re.sub(r"^--[^=]+=|[^=:]*$", "", incomplete)
        items = super().get_completions(args, incomplete)
        for item in items:
            item.value = item.value.removeprefix(kept)
            item.type = "path" if item.is_path else item.type
        return items


class _Zsh(_WholeWords, shell_completion.ZshComplete):
    source_template = _ZSH


class _Fish(_WholeWords, shell_completion.FishComplete):
    pass


SHELLS: dict[str, type[shell_completion.ShellComplete]] = {
    "bash": _Bash,
    "zsh": _Zsh,
    "fish": _Fish,
}


def register() -> None:
    for name, shell in SHELLS.items():
        shell_completion.add_completion_class(shell, name)
