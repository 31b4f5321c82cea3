"""The training loop, and its checkpoints."""

import pickle
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from seamline.errors import InputError
from seamline.training.embedder.batches import Sampler
from seamline.training.embedder.dataset import Dataset
from seamline.training.embedder.model import Student, loss
from seamline.training.embedder.settings import Settings
from seamline.training.embedder.teacher import Lessons

_REPORT_STEPS = 20
_CHECKPOINT_SECONDS = 60


def fit(
    student: Student, data: Dataset, lessons: Lessons | None, settings: Settings, checkpoint: Path
) -> Iterator[tuple[int, float]]:
    """Train in place, from `checkpoint` if it exists. Yields a step and its loss now and then."""
    student.to(data.tokens.device)
    rates = [
        (student.rows, settings.learning_rate),
        (student.log_weights, settings.learning_rate / 10),
    ]
    optimizer = torch.optim.Adam([{"params": [values]} for values, _ in rates], fused=True)
    sampler = Sampler(data, student.mapping, lessons.rewordings if lessons else None, settings)
    done = _restore(checkpoint, student, optimizer) if checkpoint.exists() else 0
    saved = time.monotonic()
    for step in range(done + 1, settings.steps + 1):
        warm_up, left = 20 * step / settings.steps, 1 - (step - 1) / settings.steps
        for group, (_, rate) in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * min(warm_up, left)
        value = loss(student, sampler.batch(step), data, lessons, settings)
        optimizer.zero_grad()
        torch.autograd.backward(value)
        optimizer.step()
        if time.monotonic() - saved >= _CHECKPOINT_SECONDS:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step, student.state_dict(), optimizer.state_dict()), partial)
            partial.replace(checkpoint)
            saved = time.monotonic()
        if step % _REPORT_STEPS == 0 or step == settings.steps:
            yield step, value.item()


def _restore(checkpoint: Path, student: Student, optimizer: torch.optim.Optimizer) -> int:
    try:
        step, weights, moments = torch.load(checkpoint, "cpu", weights_only=True)
        student.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    except (RuntimeError, ValueError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{checkpoint} is damaged: delete it to start again") from error
    return int(step)
