"""Whether a text is one SQL statement that only reads, for the `sql` matcher. The server's dialect is not known."""

import logging
import re
from functools import cache, lru_cache
from typing import Any

MAX_STEPS = 30_000
"""The parser backtracks, so a short text can be made to take hours. This ends it after the same work on any machine."""

_DIALECTS = ("sqlite", "postgres", "mysql")
# SQL Server needs no semicolon between statements, so `SELECT 1 DELETE FROM t` is two there, and an alias elsewhere.
_WRITING_WORD = re.compile(
    r"(?<![a-z_])(?:insert|update|delete|merge|into|drop|alter|create|truncate|grant|revoke|deny|exec|execute"
    r"|shutdown|kill|commit|rollback|checkpoint|reconfigure)\b",
    re.IGNORECASE,
)
# With any of these, dialects disagree on where a string or a comment ends.
_READ_APART = re.compile(r"[\\$#\[`{]|\r(?!\n)|--\S|//|'''|\"\"\"|\bn?q'|/\*(?:(?!\*/|/\*).)*+/\*", re.I | re.DOTALL)
_RUNS_IN_MYSQL = re.compile(r"/\*M?!")
_NOT_ONE_READ = "it is not one statement that only reads"

# The parser warns of syntax that it does not know, and would quote the statement on stderr.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class _TooIntricateError(Exception):
    pass


@lru_cache(maxsize=512)
def is_select(text: str) -> bool | str:
    """Text says why that cannot be judged. The first use imports the parser, so make it in a thread."""
    body = text.rstrip(" \t\r\n;")
    may_hide_more = _READ_APART.search(body) and (";" in body or _WRITING_WORD.search(body))
    for dialect in _DIALECTS:
        try:
            answer = _judge(body, dialect)
        except _TooIntricateError:
            return "it is too intricate to parse"
        except Exception:
            # Besides its own errors, the parser raises RecursionError and others on text that it did not foresee.
            continue
        if answer is True and (may_hide_more or _RUNS_IN_MYSQL.search(body)):
            return "SQL dialects would read it differently"
        return answer
    return "it does not parse as SQL"


@cache
def _bounded(parser_class: Any) -> Any:
    """The parser's own `max_nodes` does not count the attempts that build no node."""

    class Bounded(parser_class):  # type: ignore[misc]
        steps = 0

        def _advance(self, times: int = 1) -> None:
            self.steps += 1
            if self.steps > MAX_STEPS:
                raise _TooIntricateError
            super()._advance(times)

    return Bounded


def _judge(text: str, dialect_name: str) -> bool | str:
    from sqlglot import Dialect, TokenType, exp

    dialect = Dialect.get_or_raise(dialect_name)
    tokens, parser = dialect.tokenize(text), _bounded(dialect.parser_class)(dialect=dialect)
    while tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    kinds = [token.token_type for token in tokens]
    if TokenType.SEMICOLON in kinds:
        return _NOT_ONE_READ
    if kinds[0] in (TokenType.INSERT, TokenType.UPDATE, TokenType.DELETE, TokenType.CREATE, TokenType.DROP):
        return False
    if kinds[0] not in (TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN):
        return _NOT_ONE_READ
    unquoted = (token.text for token in tokens if token.token_type not in (TokenType.STRING, TokenType.IDENTIFIER))
    if any(map(_WRITING_WORD.search, unquoted)):
        return _NOT_ONE_READ
    [statement] = parser.parse(tokens, text)
    effects = (exp.DML, exp.DDL, exp.Command, exp.Lock, exp.NextValueFor)
    return True if isinstance(statement, exp.Query) and not statement.find(*effects) else _NOT_ONE_READ
