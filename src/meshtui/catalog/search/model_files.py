"""Where an embedding model's files are, and fetching them from a hub."""

import contextlib
import logging
import os
import re
import time
from pathlib import Path

import platformdirs

from meshtui.errors import MeshError
from meshtui.extras import has_extra
from meshtui.text import one_line

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
RETRY_SECONDS = 3600

_GIVEN_UP = "given-up"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def has_libraries() -> bool:
    return has_extra("semantic")


def is_offline() -> bool:
    """The hub's own switch, read here because importing its client takes long."""
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


def is_from_hub(folder: Path) -> bool:
    return folder.parent == _downloads()


def give_up(folder: Path) -> None:
    """Leave word for later commands, so that they do not each wait for a hub that does not answer."""
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _GIVEN_UP).touch()


def was_given_up(folder: Path) -> bool:
    try:
        return 0 <= time.time() - (folder / _GIVEN_UP).stat().st_mtime < RETRY_SECONDS
    except OSError:
        return False


def model_folder(name: str, root: Path) -> Path:
    """The folder that `name` is, relative to the workspace, or else where a hub's model of that name is kept."""
    chosen = root / os.path.expanduser(name)
    if os.path.isdir(chosen) or not _HUB_NAME.fullmatch(name):
        return chosen
    return _downloads() / name.replace("/", "--")


def weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if os.path.isfile(folder / name)), None)


def fetch(name: str, folder: Path) -> None:
    """Raises MeshError if `folder` is the person's own, or the hub does not give the model."""
    if not is_from_hub(folder):
        raise MeshError(f"{folder} holds no model.onnx. Set [search] model to a folder that does, or to a hub's name.")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    # The client's own handler would print each retry over the screen.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)

    def download(file: str) -> None:
        hf_hub_download(name, file, local_dir=folder)

    try:
        # With no network this fails at once, where a download would retry for a long time.
        get_hf_file_metadata(hf_hub_url(name, TOKENIZER))
        with disable_progress_bars():
            download(TOKENIZER)
            with contextlib.suppress(EntryNotFoundError):
                download(POOLING)
            # The weights come last, as having them is what marks the folder complete.
            for file in _WEIGHTS:
                with contextlib.suppress(EntryNotFoundError):
                    download(file)
                    return
    # The hub's client raises its HTTP library's errors as well as its own.
    except Exception as error:
        raise MeshError(
            f"{name} could not be fetched ({one_line(str(error), 160)}). "
            "Check the name and the network, or set [search] model to a folder."
        ) from error
    raise MeshError(f"{name} has no ONNX weights. Set [search] model to one that has, such as {DEFAULT_MODEL}.")


def _downloads() -> Path:
    return platformdirs.user_cache_path("meshtui", appauthor=False) / "models"
