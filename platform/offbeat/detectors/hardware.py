"""Where networks run, and at what precision."""

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Resolve a config's `precision`. Emulated bfloat16 is slower than float32, so `auto` asks the hardware."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def autocast(precision: str, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=compute_dtype(precision, device) == torch.bfloat16)


def argmin(values: torch.Tensor) -> torch.Tensor:
    """Along the last axis. NumPy's kernel is vectorised, and torch's on a CPU is not."""
    return torch.from_numpy(values.numpy().argmin(-1)) if values.is_cpu else values.argmin(-1)
