"""Run a model's ONNX network."""

from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped,unused-ignore]
from numpy.typing import NDArray

from seamline.structure.neural.folder import NETWORK, unusable

_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")


class Network:
    """Ids of shape [windows, positions, ...] to scores of shape [windows, positions, labels].

    An int8 network scales its activations by the largest in the batch. So that results repeat,
    a batch must depend on one file alone.
    """

    def __init__(self, folder: Path, labels: int) -> None:
        self._folder = folder
        options = onnxruntime.SessionOptions()
        # Files are spread over processes, so more threads would only compete.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        present = onnxruntime.get_available_providers()
        providers = [*(name for name in _GPU_PROVIDERS if name in present), "CPUExecutionProvider"]
        network = (folder / NETWORK).read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(network, options, providers)
        except Exception:  # ONNX Runtime's errors share no other base
            raise unusable(folder, f"{NETWORK} is damaged") from None
        self._labels = labels

    def scores(self, ids: NDArray[np.integer]) -> NDArray[np.float32]:
        try:
            (scores,) = self._session.run(None, {"ids": ids.astype(np.int64)})
        except Exception:
            raise unusable(self._folder, f"{NETWORK} does not run on its tokenizer's ids") from None
        if scores.shape != (*ids.shape[:2], self._labels) or not np.isfinite(scores).all():
            raise unusable(self._folder, f"{NETWORK} does not give {self._labels} scores")
        return np.asarray(scores, np.float32)
