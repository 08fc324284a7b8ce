"""Options that several commands take."""

from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TrustFlag = Annotated[bool, typer.Option("--trust", help="Accept the launch settings of every server.")]
KeepSecretsFlag = Annotated[
    bool, typer.Option("--keep-secrets", help="Leave literal secrets in the config, which is committed.")
]
Pairs = Annotated[list[str] | None, typer.Argument(metavar="KEY=VALUE")]
JsonArguments = Annotated[str | None, typer.Option("--args", metavar="JSON", help="The arguments as a JSON object.")]
