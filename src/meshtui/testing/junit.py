"""Verdicts as the JUnit XML that CI systems read."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from meshtui.testing.verdict import Verdict
from meshtui.text import one_line, visible

_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def junit_xml(verdicts: Sequence[Verdict], root: Path) -> str:
    """Files are named from `root`, the workspace's folder."""
    totals = {
        "name": "meshtui",
        "tests": str(len(verdicts)),
        "failures": str(sum(verdict.has_failed for verdict in verdicts)),
        "errors": "0",
        "time": f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    }
    document = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(document, "testsuite", totals)
    for verdict in verdicts:
        case = ElementTree.SubElement(
            suite, "testcase", classname="meshtui", name=visible(verdict.name), time=f"{verdict.seconds:.3f}"
        )
        if verdict.path:
            case.set("file", visible(verdict.path.relative_to(root).as_posix()))
        if verdict.line:
            case.set("line", str(verdict.line))
        if verdict.has_failed:
            ElementTree.SubElement(case, "failure", message=one_line(verdict.summary)).text = visible(verdict.message)
    ElementTree.indent(document)
    text = ElementTree.tostring(document, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_IN_XML.sub("?", text)}\n'
