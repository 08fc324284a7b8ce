"""A credential is masked in the form in which it is sent, which is not always the form in which it was given."""

import base64

import httpx2
import pytest

from meshtui.errors import ConfigError
from meshtui.workspace.config.editing import check_server
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.masking import MASK, Masker


@pytest.fixture
def mask_for(tmp_path, monkeypatch):
    def build(secret, **settings):
        monkeypatch.setenv("GIVEN", secret)
        config, mask = check_server("docs", settings), Masker()
        mask.add_server(config, resolve_launch("docs", config, tmp_path))
        return mask

    return build


def test_a_token_that_ends_with_a_newline(mask_for):
    mask = mask_for("pasted-token\n", url="http://127.0.0.1/mcp", headers={"X-K": "${GIVEN}"})
    assert mask("x-k: pasted-token") == f"x-k: {MASK}"


def test_a_key_as_the_http_client_encodes_it(mask_for):
    mask = mask_for("my pass/wörd+[1]", url="http://127.0.0.1/mcp?k=${GIVEN}")
    assert mask(str(httpx2.URL("http://127.0.0.1/mcp?k=my pass/wörd+[1]"))) == f"http://127.0.0.1/mcp?k={MASK}"


def test_a_password_as_basic_authentication(mask_for):
    mask = mask_for("plain-secret", url="http://me:${GIVEN}@127.0.0.1/mcp")
    assert mask(f"Basic {base64.b64encode(b'me:plain-secret').decode()}") == f"Basic {MASK}"


@pytest.mark.parametrize("url", ["http://127.0.0.1:99999/x", "http://[::1"])
def test_a_malformed_url_is_a_config_error(url):
    with pytest.raises(ConfigError, match=r"servers\.docs: url is malformed"):
        check_server("docs", {"url": url})
