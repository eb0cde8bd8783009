"""The shape of a convolution, which its generated code has built in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Geometry:
    """A square image under a square kernel that is padded by half its size."""

    side: int
    inputs: int
    outputs: int
    kernel: int
    stride: int
    depth: int  # values in a 32-bit word: 2 for bf16, 1 for float32

    @property
    def padding(self) -> int:
        return self.kernel // 2

    @property
    def output_side(self) -> int:
        return (self.side - 1) // self.stride + 1

    @property
    def weights(self) -> int:
        return self.outputs * self.kernel**2 * self.inputs

    def taps(self) -> list[tuple[int, int, int]]:
        """Along one axis: (output position, kernel position, input position), padding left out."""
        return [
            (out, tap, out * self.stride + tap - self.padding)
            for out in range(self.output_side)
            for tap in range(self.kernel)
            if 0 <= out * self.stride + tap - self.padding < self.side
        ]


def largest_divisor(number: int, limit: int) -> int:
    return max(n for n in range(1, max(1, limit) + 1) if number % n == 0)
