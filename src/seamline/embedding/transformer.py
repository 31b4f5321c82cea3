"""Any sentence-transformers model, run by that library, on a GPU if there is one."""

from pathlib import Path
from typing import Any

from seamline.embedding.files import ModelFiles
from seamline.extras import require


class TransformerEncoder:
    def __init__(self, files: ModelFiles) -> None:
        files.needed("modules.json", "config.json")
        require("sentence-transformers", "this embedder", "sentence_transformers")
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        revision = None if isinstance(files.place, Path) else files.version
        self._model = SentenceTransformer(str(files.place), revision=revision)
        self._batch = 16
        if self._model.device.type == "cuda":
            self._model.half()
            self._batch = 512

    def __call__(self, texts: list[str]) -> Any:
        return self._model.encode(texts, prompt="", batch_size=self._batch, show_progress_bar=False)
