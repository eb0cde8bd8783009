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
    bf16: bool  # has AVX-512's bf16 instructions, which make bf16 convolutions the faster ones


@cache
def host() -> Target:
    """Follows torch, so that `ATEN_CPU_CAPABILITY=avx2` caps these kernels too."""
    features = llvm.get_host_cpu_features()
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        for name in features:
            features[name] &= not name.startswith(("avx512", "avx10", "amx"))
    lanes = 16 if features.get("avx512f") else 8 if features.get("avx2") else 4
    bf16 = features.get("avx512bf16", False)
    return Target(llvm.get_host_cpu_name(), features.flatten(), lanes, bf16)
