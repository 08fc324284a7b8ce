"""Whether a name and its value show a credential.

A value that is moved by mistake is masked in every result, and is missing from a teammate's clone. So a name that may
mean something else, such as `key`, counts only with a value that looks random.
"""

import re
from typing import Literal

from meshtui.workspace.importing.references import variable_name
from meshtui.workspace.masking import MIN_SECRET_LENGTH, is_credential

Evidence = Literal["strong", "weak"]

_SECRET = re.compile(
    r"(PASSW(OR)?D|PASSPHRASE|SECRET|TOKEN|AUTHORIZATION|COOKIE|(^|_)(PASS|PWD|PW|PAT|BEARER|JWT)"
    r"|(API|ACCESS|ACCOUNT|ADMIN|AUTH|ENCRYPTION|LICENSE|MASTER|PRIVATE|SECRET|SIGNING|SUBSCRIPTION)_?KEY)"
    r"(_?\d+|_(DEV|TEST|STAGING|PROD|PRODUCTION|VALUE))?$"
)
_MAYBE_A_SECRET = re.compile(r"(^|_)(KEYS|SIG|SIGNATURE)$|^CODE$")
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|URL|URI|ENDPOINT|ADDRESS|TYPE|MODE|METHOD|NAME|LIMIT|ENV|VAR)$|(MAX|NUM|PUT)_?\w*TOKENS$"
    r"|TOKENIZER|^(NO|USE|SKIP|ENABLE|DISABLE|ALLOW|REQUIRE)_|(SORT|PARTITION|PROJECT|PUBLIC|CACHE|SHEET)_KEYS?$"
)
_SETTING = re.compile(
    r"(true|false|none|null|oauth2?|basic|bearer|token|latest|\d{1,5}|v?\d+\.\d+\.\d+)$", re.IGNORECASE
)
_VARIABLE = re.compile(r"(\$[A-Z_][A-Z\d_]*|\$[a-z_]+|%\w+%)$|\$\(")
# A key in base64 may start with a slash too, but hardly with a word between two.
_PLACE = re.compile(
    r"[a-z][\w+]*://|(~|\.\.?)/|[A-Za-z]:\\|/[A-Z]?[a-z._-]+(\d?/[^+]*)?$|[\w./-]+\.(json|pem|p12|key|txt|ya?ml)$"
)
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)


def names_a_secret(name: str) -> bool:
    """Whether it does for some value."""
    words = variable_name(name)
    return bool(is_credential(words) or _SECRET.search(words) or _MAYBE_A_SECRET.search(words)) and not (
        _ABOUT_A_SECRET.search(words)
    )


def evidence_of(name: str, value: str) -> Evidence | None:
    if not value or not names_a_secret(name) or is_variable(value) or _SETTING.match(value) or _PLACE.match(value):
        return None
    words = variable_name(name)
    if _SECRET.search(words) or looks_random(value):
        return "strong"
    if re.search(r"(^|_)KEY$", words) and (name.isupper() or "-" in name) and len(value) >= MIN_SECRET_LENGTH:
        # The value of such a variable, header or flag is masked in any case, so moving it hides nothing more.
        return "strong"
    if words.endswith("AUTH") and re.fullmatch(r"[\w.@-]+[:/][^/\s$]\S{5,}", value) and name.isupper():
        # A user and a password, as in NEO4J_AUTH.
        return "strong"
    # A plain `key` or `code` is a field of data too often for even a note.
    return "weak" if len(value) >= 8 and name not in ("key", "keys", "code") else None


def is_variable(value: str) -> bool:
    """Whether a shell, or the server itself, would put something in its place."""
    return bool(_VARIABLE.match(value))


def looks_random(value: str) -> bool:
    """Words have their digits at the end, and change case seldom."""
    for run in re.findall(r"[A-Za-z\d]{8,}", value):
        parts = len(re.findall(r"\d+|\D+", run))
        if parts > 3 or (len(run) >= 16 and (parts > 2 or len(re.findall("[a-z][A-Z]", run)) * 5 > len(run))):
            return True
    return bool(_UUID.search(value))
