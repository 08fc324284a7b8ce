import pytest

from meshtui.network.links import may_open


@pytest.mark.parametrize(
    ("url", "display", "opens"),
    [("https://example.com/a", ":1", True), ("https://example.com/a", "", False), ("file:///a", ":1", False)],
)
def test_only_a_web_link_is_opened_and_only_with_a_display(monkeypatch, url, display, opens):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "linux")
        for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
            patch.setenv(name, display)
        assert may_open(url) is opens
