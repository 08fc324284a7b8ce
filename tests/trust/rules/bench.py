"""A workspace with the bundled filesystem over itself, for tests of rules and grants."""

from meshtui.calls.previews import Previews
from meshtui.trust.grant import Term
from meshtui.trust.rules.spelling import parse_when


def rule(then, tool="write_file", **when):
    return {"tool": tool, "when": when, "then": then}


def under(folder, then="allow", tool="write_file"):
    return rule(then, tool, path={"under": folder})


def write(path):
    return f"await files.write_file(path={path!r}, content='new')"


def together(*paths):
    return f"import asyncio\nawait asyncio.gather(*[files.write_file(path=path, content='new') for path in {paths!r}])"


class Bench:
    def __init__(self, project):
        self.project, self.root, self.mesh = project, project.root, None
        for name in ("scratch", "config"):
            (self.root / name).mkdir()
        self.configure()

    def configure(self, *rules, mode="queue", **settings):
        files = {"inline": "filesystem", "paths": ["."], "rules": list(rules)} | settings
        self.project.configure({"files": files, "mock": self.project.mock}, policy={"mode": mode})

    async def run(self, code, **options):
        return await self.mesh.as_agent("tester").run(code, **options)

    async def status(self, path):
        return (await self.run(write(path))).status

    async def held(self, code):
        """The first proposal of a run that has to wait."""
        report = await self.run(code)
        assert report.status == "pending", report
        return self.mesh.proposals.get(report.proposals[0]["id"])

    async def grant(self, *conditions, tool="files.write_file", **term):
        live = await self.mesh.calls.live_tool(*tool.split("."))
        return await self.mesh.grants.give(live, parse_when(live, conditions), Term(**(term or {"seconds": 3600})))

    def logged(self, event):
        return [entry.to_json() for entry in self.mesh.audit.entries() if entry.event == event]

    def written(self, folder="scratch"):
        return sorted(path.name for path in (self.root / folder).iterdir() if path.is_file())

    def before_previews(self, monkeypatch, change):
        """Make a change after a logged write has passed the gate, and before it is sent."""
        read = Previews.read

        async def changing(*arguments, **options):
            monkeypatch.setattr(Previews, "read", read)
            await change()
            return await read(*arguments, **options)

        monkeypatch.setattr(Previews, "read", changing)
