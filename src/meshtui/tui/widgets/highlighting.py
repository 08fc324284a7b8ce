"""Read-only code, coloured by Pygments with the theme's syntax colours."""

from textual.content import Content, Span

_STYLES = {
    "Token.Keyword": "$syntax-keyword",
    "Token.Keyword.Constant": "$syntax-number",
    "Token.Operator.Word": "$syntax-keyword",
    "Token.Literal.String": "$syntax-string",
    "Token.Literal.String.Doc": "$foreground 80%",
    "Token.Literal.Number": "$syntax-number",
    "Token.Name.Function": "bold $syntax-function",
    "Token.Name.Tag": "$syntax-function",
    "Token.Name.Class": "bold $syntax-type",
    "Token.Name.Builtin": "$syntax-type",
    "Token.Comment": "italic $syntax-comment",
    "Token.Generic.Heading": "bold $syntax-function",
    "Token.Generic.Subheading": "bold $syntax-function",
    "Token.Generic.Inserted": "$text-success",
    "Token.Generic.Deleted": "$text-error",
}
MAX_HIGHLIGHTED_CHARACTERS = 30_000


def highlight(text: str, language: str | None) -> Content:
    """`text` must already be safe to show. A long text is left plain, because colouring it would be slow."""
    if not language or len(text) > MAX_HIGHLIGHTED_CHARACTERS:
        return Content(text)
    from pygments.lexers import get_lexer_by_name

    spans, position = [], 0
    for token, piece in get_lexer_by_name(language, stripnl=False, ensurenl=False).get_tokens(text):
        if style := next((_STYLES[name] for name in map(str, reversed(token.split())) if name in _STYLES), None):
            spans.append(Span(position, position + len(piece), style))
        position += len(piece)
    return Content(text, spans)
