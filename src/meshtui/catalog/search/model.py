"""A sentence-embedding model, run by ONNX Runtime. Importing this needs the `semantic` extra."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers
from numpy.typing import NDArray

from meshtui.catalog.search.model_files import POOLING, TOKENIZER
from meshtui.errors import MeshError
from meshtui.text import one_line
from meshtui.values import digest
from meshtui.workspace.files import read_text

Vector = NDArray[np.float32]
MAX_TOKENS = 128


class Model:
    """Any thread may use it."""

    def __init__(self, folder: Path, weights: Path) -> None:
        """Raises MeshError if the files are no embedding model."""
        options = onnxruntime.SessionOptions()
        # One thread leaves the other cores to the screen and the servers, and its warnings would land on the screen.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            status = weights.stat()
            self.identity = digest([folder.name, weights.name, status.st_size, status.st_mtime_ns])
            tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
            self._inputs = [given.name for given in self._session.get_inputs()]
            pooling = json.loads(read_text(folder / POOLING)) if (folder / POOLING).exists() else {}
            self._takes_first_token = bool(pooling.get("pooling_mode_cls_token"))
            self.size = len(self.embed("a test"))
        # Both libraries raise classes that derive from Exception alone.
        except Exception as error:
            raise MeshError(
                f"{folder} is not a usable model ({one_line(str(error), 160)}). "
                f"It needs {TOKENIZER} and the ONNX weights of a sentence-embedding model."
            ) from error

    def embed(self, text: str) -> Vector:
        """Of length one. Texts go singly, as the others in a batch would change a quantised model's result."""
        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids or [0]], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        if output.ndim == 2:
            output = output[0] if self._takes_first_token else output.mean(axis=0)
        return unit(output)


def unit(vector: Vector) -> Vector:
    return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)
