from typing import Any

_mesh__helper: Any

format_datetime = _mesh__helper.function("email.utils.format_datetime")
formataddr = _mesh__helper.function("email.utils.formataddr")
formatdate = _mesh__helper.function("email.utils.formatdate")
getaddresses = _mesh__helper.function("email.utils.getaddresses")
mktime_tz = _mesh__helper.function("email.utils.mktime_tz")
parseaddr = _mesh__helper.function("email.utils.parseaddr")
parsedate = _mesh__helper.function("email.utils.parsedate")
parsedate_to_datetime = _mesh__helper.function("email.utils.parsedate_to_datetime")
parsedate_tz = _mesh__helper.function("email.utils.parsedate_tz")
