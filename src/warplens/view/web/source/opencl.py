"""The tokens of OpenCL C, for which Pygments has no lexer."""

import re
from collections.abc import Iterator

from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType, is_token_subtype

_WORDS = {
    Token.Keyword: re.compile(
        r"(__)?(kernel|global|local|constant|private|read_only|write_only|read_write)|__attribute__"
    ),
    Token.Keyword.Type: re.compile(
        r"(u?(char|short|int|long)|half|float|double)(2|3|4|8|16)?|bool|event_t|sampler_t"
        r"|image[123]d(_array|_buffer)?_t"
    ),
    Token.Name.Builtin: re.compile(
        r"get_((global|local)_(id|size)|group_id|num_groups|global_offset|work_dim)"
        r"|barrier|(read_|write_)?mem_fence|CLK_\w+|async_work_group_\w+|wait_group_events"
        r"|atom(ic)?_(add|sub|inc|dec|min|max|and|or|xor|xchg|cmpxchg)"
        r"|v(load|store)a?(_half)?\d*(_rt[ezpn])?"
    ),
}


def tokens(text: str) -> Iterator[tuple[_TokenType, str]]:
    for kind, word in get_lexer_by_name("c", stripnl=False).get_tokens(text):
        known = (own for own, words in _WORDS.items() if words.fullmatch(word))
        yield next(known, kind) if is_token_subtype(kind, Token.Name) else kind, word
