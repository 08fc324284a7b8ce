"""The TUI in a pseudo-terminal: from the start of the process, or from a key, to the text being drawn."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter

from benchmarks.speed.rig import MARKER, MESHTUI, Terminal, listing_servers, reference_servers, timed, workspace

BARE_APP = """
from textual.app import App
from textual.widgets import Static

class Bare(App):
    def compose(self):
        yield Static("a bare app")

Bare().run()
"""
QUERIES = ("list the files", "get a project", "list all of the", "files")


def start(folder: Path, corpus: Path | None) -> None:
    workspace(folder, reference_servers(folder))

    def first_screen(command: list[str], *texts: str) -> float:
        began = perf_counter()
        terminal = Terminal(command, folder)
        terminal.wait_for(*texts)
        elapsed = (perf_counter() - began) * 1000
        terminal.close()
        return elapsed

    rounds = [
        (
            first_screen([sys.executable, "-c", BARE_APP], "a bare app"),
            first_screen([MESHTUI], "filesystem", "everything.echo"),
            timed(lambda: subprocess.run([MESHTUI, "--help"], check=True, stdout=subprocess.DEVNULL)),
        )
        for _ in range(11)
    ]
    bare, tui, help_ = map(median, zip(*rounds, strict=True))
    print(f"bare Textual app {bare:.0f} ms; TUI {tui:.0f} ms ({tui / bare:.2f})", end="; ")
    print(f"--help {help_:.0f} ms ({help_ / bare:.2f})")


def search(folder: Path, corpus: Path | None) -> None:
    """The measured key starts a new word, which brings the marker tool to the top of a long list of matches.

    Each size takes about 40 seconds, nearly all of them pauses between keys.
    """
    for size in (1_202, 12_000):
        terminal = Terminal([MESHTUI], workspace(folder / str(size), listing_servers(folder, size, corpus)))
        terminal.wait_for("10/10 up")
        terminal.idle(8, "/")
        samples = []
        for query in QUERIES * 6:
            terminal.idle(0.6, f"\x15{query} z")
            terminal.idle(0.4, "q")
            samples.append(timed(partial(terminal.wait_for, MARKER, keys="\x7f")))
        terminal.close()
        slow = quantiles(samples, n=10)[-1]
        print(f"{size:,} tools: median {median(samples):.0f} ms, 90th percentile {slow:.0f} ms", flush=True)
