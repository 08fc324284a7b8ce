"""Writing tests into a project, and reading them back."""

import json

NOTHING = object()


def folder(project):
    return project.config_file.parent / "tests"


def add_test(project, name, code, expected=NOTHING):
    path = folder(project) / f"{name}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(code, encoding="utf-8")
    if expected is not NOTHING:
        path.with_suffix(".json").write_text(json.dumps(expected))


def expected_of(project, name):
    return json.loads((folder(project) / f"{name}.json").read_text(encoding="utf-8"))


async def verdicts(mesh, **options):
    return {name: await mesh.tests.run(name, **options) for name in mesh.tests.names()}
