import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.errors import MeshError
from meshtui.servers.media import Media, media_in, save_media


def test_blocks_are_found_in_order_wherever_they_are():
    value = {
        "content": [
            {"type": "text", "text": "a"},
            {"type": "image", "mimeType": "image/png", "data": "AA=="},
            {"type": "resource", "resource": {"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": "AQ=="}},
        ],
        "more": [[{"type": "audio", "mimeType": "audio/wav", "data": "Ag=="}], {"type": "image", "data": "a row"}],
    }
    found = [(media.kind, media.data, media.size) for media in media_in(value)]
    assert found == [("image", b"\0", 1), ("blob", b"\1", 1), ("audio", b"\2", 1)]


@given(st.binary(), st.sampled_from([base64.b64encode, base64.encodebytes, base64.urlsafe_b64encode]), st.booleans())
def test_base64_is_read_as_servers_really_write_it(data, encode, padded):
    text = encode(data).decode()
    assert Media("blob", "", text if padded else text.rstrip("=\n")).data == data


@pytest.mark.parametrize("uri", ["", "file:///../../.bashrc", "a://b/%2e%2e%2fconftest.py", "a://\x1b[2J/" + "é" * 999])
def test_a_server_cannot_choose_the_path_or_replace_a_file(tmp_path, uri):
    paths = [save_media(Media("audio", "audio/wav", encoded, uri), tmp_path) for encoded in ("AA==", "AQ==")]
    assert [path.read_bytes() for path in paths] == [b"\0", b"\1"]
    assert all(path.parent == tmp_path and path.name.startswith("audio") and path.suffix == ".wav" for path in paths)


@pytest.mark.parametrize("encoded", ["A", "not, base64!"])
def test_data_that_is_not_base64_leaves_no_file(tmp_path, encoded):
    with pytest.raises(MeshError, match="not valid base64"):
        save_media(Media("image", "image/png", encoded), tmp_path)
    assert list(tmp_path.iterdir()) == []
