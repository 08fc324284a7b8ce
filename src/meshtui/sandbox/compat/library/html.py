_constants: dict[str, str]
_html5 = _constants
