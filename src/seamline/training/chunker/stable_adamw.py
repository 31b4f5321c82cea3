"""StableAdamW (Wortsman et al., 2023), with which Ettin was pretrained."""

from typing import Any

import torch


class StableAdamW(torch.optim.Optimizer):
    """AdamW that slows a tensor down when its gradient outgrows the running estimate."""

    def __init__(self, groups: list[dict[str, Any]], lr: float) -> None:
        super().__init__(groups, {"lr": lr, "betas": (0.9, 0.98), "eps": 1e-6, "step": 0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            group["step"] += 1
            # These shares of the new value take the place of Adam's bias correction.
            first, second = ((1 - beta) / (1 - beta ** group["step"]) for beta in group["betas"])
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    state.update(mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
                squared = weight.grad.square()
                mean = state["mean"].lerp_(weight.grad, first)
                square = state["square"].lerp_(squared, second)
                excess = squared.div_(square.clamp(min=group["eps"] ** 2)).mean().sqrt()
                update = mean / square.sqrt().add_(group["eps"])
                update.add_(weight, alpha=group["weight_decay"])
                weight.addcdiv_(update, excess.clamp(min=1), value=-group["lr"])
