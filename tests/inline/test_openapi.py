from contextlib import suppress

import pytest

from meshtui import MeshError, ToolError
from meshtui.errors import ArgumentError
from meshtui.events import ProposalsChanged
from tests.inline import shop


@pytest.fixture
async def mesh(serve, shop_url):
    shop.seen.clear()
    rules = {"search": "read", "get_keys": "secret"}
    return await serve(openapi=f"{shop_url}/openapi.json", headers={"X-Key": "mine"}, paths=["files"], tools=rules)


async def test_path_query_header_and_cookie_arrive_as_given(mesh):
    odd = "a b/é?&=#%2F+,;"
    arguments = {"id": odd, "tags": [odd, "v"], "from": "", "exact": False, "x-trace": "a, b%20", "theme": "dark"}
    assert await mesh.call("it", "get_item", arguments) == {
        "status": 200,
        "body": {
            "id": odd,
            "tags": [odd, "v"],
            "from": "",
            "exact": False,
            "trace": "a, b%20",
            "key": "mine",
            "theme": "dark",
        },
    }


async def test_json_and_form_bodies_arrive_as_given(mesh):
    item = {"name": "é", "price": None, "parts": [{"name": "b", "price": 1.5, "parts": []}]}
    created = await mesh.call("it", "create_item", {"body": item})
    assert created == {"status": 201, "body": item, "headers": {"location": "/items/1"}}
    assert (await mesh.call("it", "search", {"body": {"words": "a&b +", "sizes": [1, 2]}}))["body"] == ["a&b +", [1, 2]]
    assert await mesh.call("it", "delete_item", {"id": 2**63}) == {"status": 204, "body": None}
    assert shop.seen[-1].url.path == f"/items/{2**63}"


async def test_arguments_are_checked_before_anything_is_sent(mesh):
    for tool, arguments in {
        "create_item": {"body": {"name": "a", "parts": [{}]}},
        "get_item": {"id": "1", "x-key": "theirs"},
    }.items():
        with pytest.raises(ArgumentError):
            await mesh.call("it", tool, arguments)
    for arguments in ({"id": ".."}, {"id": ""}, {"id": "a/../b"}, {"id": "1", "x-trace": "a\r\nX-Key: b"}):
        with pytest.raises(ToolError, match="Nothing was sent"):
            await mesh.call("it", "get_item", arguments)
    assert [request.url.path for request in shop.seen] == ["/openapi.json"]


async def test_methods_and_rules_decide_what_an_agent_may_do(mesh):
    calls = {
        "list_items()": "completed",
        "health()": "completed",
        "search(body={'words': 'a', 'sizes': [1]})": "completed",
        "create_item(body={'name': 'a'})": "pending",
        "delete_item(id=1)": "pending",
        "get_keys(id='1')": "pending",
        "get_item(id='1/keys')": "failed",
    }
    assert {call: (await mesh.as_agent("tester").run(f"await it.{call}")).status for call in calls} == calls
    assert [request.url.path for request in shop.seen] == ["/openapi.json", "/items", "/health", "/search"]


async def test_a_snippet_pages_with_next(mesh, shop_url):
    code = """
pages = [await it.list_items(state="007")]
while "next" in pages[-1]:
    pages.append(await it.list_items(pages[-1]["next"]))
[pages[0]["links"], [page["body"][0]["name"] for page in pages]]
"""
    assert (await mesh.run(code)).result == [
        {"next": f"{shop_url}/items?state=007&page=2"},
        ["007 1", "007 2", "007 3"],
    ]


async def test_an_error_carries_its_status_and_body(mesh):
    with pytest.raises(ToolError, match=r"HTTP 404.*no such item"):
        await mesh.call("it", "get_item", {"id": "missing"})


async def test_a_write_that_a_proxy_lost_track_of_has_an_unknown_outcome(mesh):
    held = (await mesh.as_agent("tester").run("await it.behind_proxy()")).proposals[0]["id"]
    with suppress(MeshError):
        await mesh.proposals.approve(held)
    assert mesh.proposals.get(held).state == "unknown"


async def test_uploads_come_only_from_the_configured_folder(mesh, project):
    (project.root / "files").mkdir()
    (project.root / "files/a.png").write_bytes(b"\xff\x00")
    (project.root / "files/link").symlink_to(project.config_file)
    sent = await mesh.call("it", "upload", {"body": {"photos": ["files/a.png"], "caption": "é"}})
    assert sent["body"] == ["é", ["a.png", "ff00"]]
    for path in ("files/../.meshtui/config.toml", "files/link"):
        with pytest.raises(ToolError, match="outside the allowed"):
            await mesh.call("it", "upload", {"body": {"photos": [path], "caption": ""}})


async def hold_upload(mesh, project):
    photo = project.root / "files/a.png"
    photo.parent.mkdir()
    photo.write_bytes(b"seen")
    report = await mesh.as_agent("tester").run("await it.upload(body={'photos': ['files/a.png'], 'caption': 'a'})")
    return photo, report.proposals[0]["id"]


async def test_a_planned_upload_is_bound_to_the_bytes_that_its_rehearsal_found(mesh, project):
    photo, _ = await hold_upload(mesh, project)
    photo.with_name("b.png").write_bytes(b"seen")
    code = "for name in 'ab':\n    await it.upload(body={'photos': [f'files/{name}.png'], 'caption': name})"
    plan = await mesh.plans.make((await mesh.as_agent("tester").run(code)).run_id)
    photo.with_name("b.png").write_bytes(b"else")
    assert "a file that it uploads had changed" in (await mesh.plans.approve(plan.id)).difference
    assert sum(request.url.path == "/photos" for request in shop.seen) == 1


@pytest.mark.parametrize(("content", "state"), [(b"seen", "applied"), (b"else", "stale"), (None, "stale")])
async def test_a_held_upload_is_bound_to_the_bytes_of_its_file(mesh, project, content, state):
    photo, proposal_id = await hold_upload(mesh, project)
    photo.write_bytes(content) if content else photo.unlink()
    assert (await mesh.proposals.approve(proposal_id)).proposal.state == state
    assert sum(request.url.path == "/photos" for request in shop.seen) == (state == "applied")


async def test_an_upload_whose_file_changes_after_the_last_check_is_not_sent(mesh, project):
    photo, proposal_id = await hold_upload(mesh, project)
    mesh.events.subscribe(
        ProposalsChanged,
        lambda event: mesh.proposals.get(proposal_id).state == "running" and photo.write_bytes(b"else"),
    )
    proposal = (await mesh.proposals.approve(proposal_id)).proposal
    assert (proposal.state, "has changed since it was approved" in proposal.outcome) == ("failed", True)
    assert not any(request.url.path == "/photos" for request in shop.seen)


async def test_downloads_stay_in_the_folder_and_replace_nothing(mesh, project):
    saved = {(await mesh.call("it", "download"))["body"]["path"] for _ in range(2)}
    assert {project.root / path for path in saved} == set(project.root.glob("files/*/cat.png"))
    assert [(project.root / path).read_bytes() for path in saved] == [b"\x89PNG\xff"] * 2


async def test_a_download_needs_a_folder(serve, shop_url):
    with pytest.raises(ToolError, match="paths = "):
        await (await serve(openapi=f"{shop_url}/openapi.json")).call("it", "download")


async def test_headers_never_follow_a_redirect_to_another_origin(mesh):
    assert (await mesh.call("it", "moved", {"to": "/items/1"}))["body"]["key"] == "mine"
    with shop.running() as other, pytest.raises(ToolError, match="not followed"):
        await mesh.call("it", "moved", {"to": f"{other}/items/2"})
    assert shop.seen[-1].url.path == "/moved"


async def test_the_host_of_a_spec_does_not_get_another_hosts_headers(serve, shop_url):
    shop.seen.clear()
    with shop.running() as other:
        mesh = await serve(openapi=f"{other}/openapi.json", base_url=shop_url, headers={"X-Key": "mine"})
        await mesh.call("it", "list_items")
    assert [request.headers.get("x-key") for request in shop.seen] == [None, "mine"]
