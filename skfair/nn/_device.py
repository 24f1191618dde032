"""Where tensors live, and how weights pass to and from plain arrays."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from skfair._utils._typing import Array

_CUDNN_SETTINGS = threading.RLock()


def pick_device(name: str, *, or_cpu: bool = False) -> torch.device:
    """Resolve the ``device`` parameter; "auto" prefers CUDA, then MPS."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        name = next(kind for kind, found in present.items() if found)
    kind, _, index = name.partition(":")
    absent = (
        kind == "cuda" and index.isdigit() and int(index) >= torch.cuda.device_count()
    )
    if absent or not present.get(kind):
        if or_cpu:
            return torch.device("cpu")
        usable = ", ".join(repr(kind) for kind, found in present.items() if found)
        raise ValueError(f"device={name!r} is not available. Use 'auto' or {usable}.")
    return torch.device(name)


class Table:
    """Rows that live on the device if they fit, and are streamed to it if not."""

    def __init__(self, values: Tensor, device: torch.device) -> None:
        self.device = device
        self.is_streamed = values.nbytes > _free_memory(device) / 2
        self.values = values.cpu() if self.is_streamed else values.to(device)

    def take(self, on_host: Array, on_device: Tensor) -> Tensor:
        """Return some rows, given their indices in both places to spare a sync."""
        if not self.is_streamed:
            return self.values[on_device]
        rows = self.values[torch.from_numpy(on_host)]
        if self.device.type == "cuda":
            return rows.pin_memory().to(self.device, non_blocking=True)
        return rows.to(self.device)

    @torch.no_grad()
    def map(self, function: Callable[[Tensor], Tensor], batch_size: int) -> Tensor:
        """Apply `function` to all rows, a batch at a time."""
        batches = self.values.split(batch_size)
        return torch.cat([function(batch.to(self.device)) for batch in batches])


def _free_memory(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return float("inf")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on CUDA. It has float32's range, so losses need no scaling."""
    if device.type == "cuda":
        with torch.cuda.device(device):  # torch asks the current card
            if torch.cuda.is_bf16_supported(including_emulation=False):
                return torch.autocast("cuda", torch.bfloat16)
    return torch.autocast("cpu", enabled=False)


def full_precision(like: Tensor) -> torch.autocast:
    """Suspend `mixed_precision` on the device of `like`."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


@contextmanager
def exact_convolutions(device: torch.device) -> Iterator[None]:
    """Have cuDNN repeat its results, and keep float32's digits as a CPU does.

    Its settings are global, so they are put back, and threads take turns.
    """
    if device.type != "cuda":
        yield
        return
    cudnn = torch.backends.cudnn
    with (
        _CUDNN_SETTINGS,
        cudnn.flags(
            cudnn.enabled, benchmark=False, deterministic=True, allow_tf32=False
        ),
    ):
        yield


@contextmanager
def explain_out_of_memory(batch_size: int) -> Iterator[None]:
    """Turn a device's out-of-memory error into one that says what to change."""
    try:
        yield
    except RuntimeError as error:
        # MPS raises a plain RuntimeError, and CUDA a subclass.
        if "out of memory" not in str(error):
            raise
        raise MemoryError(
            f"The device ran out of memory at batch_size={batch_size}. Lower "
            "batch_size, or use device='cpu'."
        ) from error


def export_weights(module: nn.Module) -> dict[str, Array]:
    """Return a module's state as arrays, which load on any machine."""
    return {name: t.cpu().numpy().copy() for name, t in module.state_dict().items()}


def import_weights(module: nn.Module, weights: Mapping[str, Array]) -> None:
    """Give `module`, which may be on the meta device, a copy of `weights`."""
    state = {name: torch.tensor(array, device="cpu") for name, array in weights.items()}
    module.load_state_dict(state, assign=True)
