"""Reorders the best hits with a cross-encoder in ONNX, which reads query and chunk together."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from seamline.embedding import passage
from seamline.embedding.base import encodable
from seamline.embedding.files import ModelFiles, locate
from seamline.errors import OptionError
from seamline.extras import require
from seamline.records import Hit

DEFAULT_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
RERANKED = 20

_LONGEST_PAIR = 512
# The model has a say, not the last word: it sees one chunk, and the first ranking saw its file too.
_SHARE = 0.25


@lru_cache(maxsize=2)
def load_reranker(model: bool | str) -> "Reranker":
    """`model` is a folder or a hub name, or True for the default."""
    require("onnx", "reranking", "onnxruntime", "tokenizers")
    name = DEFAULT_MODEL if model is True else str(model)
    try:
        return Reranker(ModelFiles(locate(name)))
    except Exception as error:  # the hub, the runtime and the tokenizer each have their own
        cause = str(error).strip().partition("\n")[0].replace("embedder", "model")[:120]
        raise OptionError(
            f"cannot load the reranker {name} ({cause}): name a folder or a hub model "
            "that has model.onnx and tokenizer.json"
        ) from error


class Reranker:
    def __init__(self, files: ModelFiles) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        threads = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        graph = str(files.needed("onnx/model.onnx", "model.onnx"))
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(files.needed("tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_LONGEST_PAIR)
        self._logit("a model that gives", "anything but one number fails here")

    def rerank(self, query: str, hits: Sequence[Hit]) -> list[Hit]:
        """The first `RERANKED` gain by the model's opinion of them. The rest stay behind."""
        head = hits[:RERANKED]
        if len(head) < 2:
            return list(hits)
        texts = (passage(hit.chunk.path, hit.chunk.scope, hit.chunk.text) for hit in head)
        logits = np.array([self._logit(query, text) for text in texts])
        gains = _SHARE * head[0].score * (logits - logits.min()) / max(np.ptp(logits), 1e-9)
        scored = [
            replace(hit, score=round(hit.score + gain, 5))
            for hit, gain in zip(head, gains.tolist(), strict=True)
        ]
        return [*sorted(scored, key=lambda hit: -hit.score), *hits[RERANKED:]]

    def _logit(self, query: str, text: str) -> float:
        pair = self._tokenizer.encode(encodable(query), encodable(text))
        known = {
            "input_ids": pair.ids,
            "attention_mask": pair.attention_mask,
            "token_type_ids": pair.type_ids,
        }
        names = [given.name for given in self._session.get_inputs()]
        feed = {name: np.array([known[name]], np.int64) for name in names}
        return float(self._session.run(None, feed)[0].item())
