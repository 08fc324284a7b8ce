"""Rules on arguments, as `config.toml` writes them."""

import ipaddress
import json
import math
import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from meshtui.values import Json, JsonObject, compact

Rule = Literal["read", "write", "allow", "deny", "secret"]
MAX_RULES = 1_000

_HOST_NAME = re.compile(r"(?:[a-z\d_-]+\.)*(?!\d+$|0x[\da-f]*$)[a-z\d_-]+", re.ASCII)


def plain_host(text: str) -> str | None:
    """A host name or address in its one spelling. None for any other, such as `0x7f.1`, which programs read apart."""
    if not text.isascii() or "%" in text:
        return None
    if _HOST_NAME.fullmatch(text.lower()):
        return text.lower()
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return None


def check_folder(text: str | None) -> str | None:
    """A variable or a glob would be taken for a folder's name, and a `deny` rule would then guard nothing."""
    if text is not None and (not text.strip() or "\0" in text):
        raise ValueError('should name a folder, such as "docs"')
    if text is not None and ("*" in text or "${" in text):
        raise ValueError('takes a folder as it is, with no glob or variable. "docs" covers all that is below docs')
    return text


class Condition(BaseModel):
    """What one argument must be. Where it has several matchers, all must hold."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, strict=True)

    equals: Any = None
    one_of: Annotated[list[Any], Field(min_length=1)] | None = None
    max: Any = None
    under: str | None = None
    """A folder, counted from the server's `path_base`."""
    host: str | None = None
    command: list[str] | None = None
    """The words that one simple shell command starts with."""
    sql: Literal["select"] | None = None
    absent: Literal[True] | None = None
    """The call leaves this argument out."""

    _check_under = field_validator("under")(check_folder)

    @field_validator("equals", "one_of")
    @classmethod
    def _check_json(cls, value: Json) -> Json:
        try:
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except (TypeError, ValueError) as error:
            raise ValueError("should be a JSON value. Put a date or a time in quotes") from error
        return value

    @field_validator("max")
    @classmethod
    def _check_number(cls, value: Json) -> Json:
        if not (value is None or type(value) is int or (type(value) is float and math.isfinite(value))):
            raise ValueError("should be a number, with no quotes")
        return value

    @field_validator("host")
    @classmethod
    def _check_host(cls, text: str | None) -> str | None:
        if text is not None and plain_host(text) is None:
            raise ValueError('should be a host alone, in ASCII, such as "example.com": no scheme, port, path or glob')
        return text

    @field_validator("command", mode="before")
    @classmethod
    def _check_words(cls, words: Json) -> Json:
        is_words = isinstance(words, list) and words and all(isinstance(word, str) for word in words)
        if words is not None and not (is_words and re.fullmatch(r"\S+", words[0])):
            raise ValueError('should be a list of words, such as ["git", "status"]')
        return words

    @model_validator(mode="after")
    def _check_matchers(self) -> Self:
        if not self.matchers:
            raise ValueError(f"needs a matcher: {', '.join(type(self).model_fields)}")
        if self.absent and len(self.matchers) > 1:
            raise ValueError("cannot be absent and also match something")
        return self

    @property
    def matchers(self) -> JsonObject:
        return {name: value for name, value in self if value is not None}


When = dict[str, Condition]
"""Conditions by the wire name of their argument."""


class ArgumentRule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    tool: Annotated[str, Field(min_length=1)]
    """A wire name or a glob."""
    when: When = {}
    then: Rule

    def __str__(self) -> str:
        return f"{self.then}: {self.tool}{f' when {describe_when(self.when)}' if self.when else ''}"


def when_to_json(when: When) -> JsonObject:
    return {key: condition.matchers for key, condition in when.items()}


def describe_when(when: When) -> str:
    return " and ".join(
        f"{key} {describe_matcher(*matcher)}"
        for key, condition in when.items()
        for matcher in condition.matchers.items()
    )


def describe_matcher(name: str, value: Json) -> str:
    """Words that follow an argument's name."""
    if name == "command":
        return f"starts with {shlex.join(value)}"
    return {
        "equals": f"is {compact(value)}",
        "one_of": f"is one of {compact(value)}",
        "max": f"is at most {value}",
        "under": f"is under {str(value).rstrip('/')}/",
        "host": f"is on {value}",
        "sql": "is one SELECT",
        "absent": "is left out",
    }[name]
