"""Training in stages, through skorch, on group-balanced epochs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from imblearn.over_sampling import RandomOverSampler
from sklearn.base import clone
from skorch import NeuralNet
from torch import Tensor, nn

from skfair._utils._progress import progress_bar
from skfair._utils._random import draw_seed
from skfair._utils._typing import Array
from skfair.nn._device import Table, mixed_precision


class EpochSize(NamedTuple):
    """An epoch draws `passes` times the rows, but between `fewest` and `most`."""

    passes: float
    fewest: int
    most: int


class Stage(nn.Module):
    """One objective. ``forward(inputs, rows)`` returns its named, weighted terms.

    `inputs` are the `rows` of `table`. `progress` runs from 0 to 1 over the stage.
    """

    name: str
    table: Table
    size: EpochSize
    progress = 0.0
    momentum = 0.9

    def plan(self, session: Session, n_steps: int, batch_size: int) -> Array:
        """Return the rows of each of the next epoch's steps."""
        return session.draw(n_steps * batch_size).reshape(n_steps, -1)


@dataclass
class Session:
    """What all the stages of one fit share."""

    groups: Array
    sampler: Any
    max_epochs: int
    batch_size: int
    learning_rate: float
    device: torch.device
    rng: np.random.Generator
    verbose: int
    history: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.generator = torch.Generator(self.device).manual_seed(draw_seed(self.rng))
        self.group_codes = self.tensor(self.groups.astype(np.int64))
        self.n_groups = int(self.groups.max()) + 1

    def tensor(self, array: Array) -> Tensor:
        """Copy `array` to the device."""
        return torch.tensor(array, device=self.device)

    def draw(self, n_rows: int, among: Array | None = None) -> Array:
        """Draw rows in the proportions of the sampler, in a random order."""
        pool = np.arange(len(self.groups)) if among is None else among
        rounds: list[Array] = []
        while sum(map(len, rounds)) < n_rows:
            rounds.append(self.rng.permutation(self._resample(pool)))
            # Resampling is slow beside a step on a small table, so it is reused.
            rounds += [rounds[-1]] * (n_rows // len(rounds[-1]) // 3)
        return self.rng.permutation(np.concatenate(rounds))[:n_rows]

    def _resample(self, pool: Array) -> Array:
        groups = self.groups[pool]
        if self.sampler is None or groups.min() == groups.max():
            return pool
        sampler = RandomOverSampler() if self.sampler == "auto" else clone(self.sampler)
        if sampler.get_params().get("random_state", 0) is None:
            sampler.set_params(random_state=draw_seed(self.rng))
        sampler.fit_resample(pool[:, None], groups)
        if not hasattr(sampler, "sample_indices_"):
            raise ValueError(
                f"{type(sampler).__name__} makes new rows, but sampler must pick among "
                "the real ones, as RandomOverSampler and RandomUnderSampler do."
            )
        return pool[sampler.sample_indices_]

    def train(self, stage: Stage) -> None:
        """Run `stage` for `max_epochs`, and leave its networks ready to infer."""
        passes, fewest, most = stage.size
        n_rows = min(max(passes * len(self.groups), fewest), most)
        n_steps = max(round(n_rows / self.batch_size), 1)
        total = n_steps * self.max_epochs
        with progress_bar(stage.name, total, self.verbose) as advance:
            batches = _Batches(self, stage, n_steps, self.batch_size, advance)
            net = _Net(
                stage,
                criterion=nn.Identity,
                optimizer=torch.optim.AdamW,
                optimizer__betas=(stage.momentum, 0.99),
                optimizer__fused=self.device.type != "mps",
                optimizer__param_groups=[
                    # A user's encoder may be pretrained; a critic must stay ahead.
                    ("*.user.*", {"lr": self.learning_rate / 10}),
                    ("critic.*", {"lr": self.learning_rate * 3, "floor": 0.2}),
                ],
                lr=self.learning_rate,
                max_epochs=self.max_epochs,
                iterator_train=lambda *_, **__: batches,
                train_split=None,
                callbacks="disable",
                device=self.device,
                verbose=0,
            )
            # fit() would swallow Ctrl-C.
            net.initialize().fit_loop(self.groups)
        stage.eval()


@dataclass
class _Batches:
    """An iterable, not a generator, which skorch would exhaust in the first epoch."""

    session: Session
    stage: Stage
    n_steps: int
    batch_size: int
    advance: Callable[[], object]
    n_done: int = 0

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        session, stage = self.session, self.stage
        plan = stage.plan(session, self.n_steps, self.batch_size)
        stage.train()
        for on_host, rows in zip(plan, session.tensor(plan), strict=True):
            stage.progress = self.n_done / (self.n_steps * session.max_epochs)
            yield {"inputs": stage.table.take(on_host, rows), "rows": rows}
            self.n_done += 1
            self.advance()


class _Net(NeuralNet):
    """A net whose losses stay on the device until the end of the epoch."""

    def train_step_single(self, batch: Any, **fit_params: Any) -> dict[str, Any]:
        with mixed_precision(self.device):
            terms = self.infer(batch)
        loss = torch.stack(list(terms.values())).sum()
        loss.backward()
        return {"loss": loss, "terms": terms}

    def run_single_epoch(
        self, iterator: _Batches | None, training: bool, prefix: str, step_fn: Any
    ) -> None:
        if iterator is None:
            return
        stage, steps = self.module_, []
        for batch in iterator:
            rate = min(1, 0.05 + 15 * stage.progress) * (1 - stage.progress)
            for group in self.optimizer_.param_groups:
                peak = group.setdefault("peak", group["lr"])
                floor = group.get("floor", 0)
                group["lr"] = peak * (floor + (1 - floor) * rate)
            terms = step_fn(batch)["terms"]
            steps.append(torch.stack(list(terms.values())).detach())
        means = torch.stack(steps).float().mean(dim=0).tolist()
        if not np.isfinite(means).all():
            raise FloatingPointError(
                f"The loss is not finite in the stage {stage.name!r}. Lower "
                "learning_rate or fairness_weight; if you passed an encoder, check "
                "that X has the scale that it expects."
            )
        history = iterator.session.history
        record = {"stage": stage.name, "epoch": len(history) + 1, "loss": sum(means)}
        history.append(record | dict(zip(terms, means, strict=True)))
