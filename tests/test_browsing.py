import pytest


@pytest.mark.parametrize(
    ("code", "may_write"),
    [
        ("await mock.echo(a=1)", False),
        ("await mock.echo(a=1)\nawait mock.bump(n=1)", True),
        ("await mock.echo(a=1)\nawait mock.ｂｕｍｐ(n=1)", True),
        ("await mock.echo(a=1)\nawait getattr(mock, 'bu' + 'mp')()", True),
        ("await mock.echo(a=1)\nawait mesh.call('mock', name)", True),
    ],
)
async def test_a_snippet_may_write_unless_it_plainly_only_reads(mesh, code, may_write):
    await mesh.servers.settle()
    assert mesh.tools.may_write(code) is may_write
