"""What this CPU can do."""

from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm
import torch


@dataclass(frozen=True)
class Target:
    cpu: str
    features: str
    lanes: int  # float32 values in a vector register
    registers: int
    bf16: bool  # has AVX-512's bf16 instructions, which make bf16 convolutions the faster ones
    tiles: bool  # has Intel's matrix unit, which only oneDNN's convolutions use


@cache
def host() -> Target:
    """Follows torch, so that `ATEN_CPU_CAPABILITY=avx2` caps these kernels too."""
    features = llvm.get_host_cpu_features()
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        for name in features:
            features[name] &= not name.startswith(("avx512", "avx10", "amx"))
    lanes = 16 if features.get("avx512f") else 8 if features.get("avx2") else 4
    registers = 32 if lanes == 16 or "sse2" not in features else 16
    bf16, tiles = (features.get(name, False) for name in ("avx512bf16", "amx-bf16"))
    return Target(llvm.get_host_cpu_name(), features.flatten(), lanes, registers, bf16, tiles)
