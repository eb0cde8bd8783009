"""A multilayer network without normalisation, on the flattened image, in float32."""

from itertools import pairwise

from torch import Tensor, nn

from actsearch.evaluation.models.parts import Dense, Head
from actsearch.layers.site import SiteFactory


class MLP(nn.Module):
    def __init__(
        self, site: SiteFactory, depth: int, width: float, inputs: int, classes: int
    ) -> None:
        super().__init__()
        sizes, self.layers = [inputs, *[round(128 * width)] * depth], nn.Sequential()
        for before, after in pairwise(sizes):
            self.layers.extend([Dense(before, after), site(after).activation])
        self.head = Head(sizes[-1], classes)

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1).flatten(1).to(self.head.weight.dtype)
        return self.head(self.layers(pixels))
