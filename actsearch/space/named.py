"""Functions known by name. In a template, `a` is the argument and `beta` a new parameter."""

from typing import NamedTuple


class Named(NamedTuple):
    template: str
    start: float = 1.0


# The baselines of Ramachandran, Zoph and Le (2017).
BASELINES = {
    "relu": Named("relu(a)"),
    "leaky_relu": Named("max(a, 0.01*a)"),
    "prelu": Named("max(a, 0) + beta*min(a, 0)", start=0.25),
    "softplus": Named("softplus(a)"),
    "elu": Named("max(a, 0) + expm1(min(a, 0))"),
    "selu": Named("1.0507009873554805*(max(a, 0) + 1.6732632423543772*expm1(min(a, 0)))"),
    "gelu": Named("0.5*a*(1 + erf(a/sqrt(2)))"),
    "silu": Named("a*sigmoid(a)"),
    "swish": Named("a*sigmoid(beta*a)"),
}

# What their search found.
FINDS = {
    "swish": BASELINES["swish"],
    "max_sigmoid": Named("max(a, sigmoid(a))"),
    "cos_minus_x": Named("cos(a) - a"),
    "min_sin": Named("min(a, sin(a))"),
    "atan_squared": Named("atan(a)**2 - a"),
    "max_tanh": Named("max(a, tanh(a))"),
    "sinc_plus_x": Named("sinc(a) + a"),
    "asinh_squared": Named("a*asinh(a)**2"),
}

NAMED = {
    **BASELINES,
    **FINDS,
    "gelu_tanh": Named("0.5*a*(1 + tanh(0.7978845608028654*(a + 0.044715*a**3)))"),
    "mish": Named("a*tanh(softplus(a))"),
    "relu6": Named("min(relu(a), 6)"),
    "hardswish": Named("a*min(relu(a + 3), 6)/6"),
    "softsign": Named("a/(1 + abs(a))"),
    "tan": Named("sin(a)/cos(a)"),
}

# The SmeLU family, with the arguments after the first. All are a line plus multiples of `smelu`.
FAMILY = {
    "asymmetric_smelu": ("left right", "smelu(a + (left - right)/2, (left + right)/2)"),
    "leaky_smelu": ("width leak", "leak*(a + width) + (1 - leak)*smelu(a, width)"),
    "shifted_smelu": ("width shift lift", "smelu(a - shift, width) + lift"),
    "generalized_smelu": (
        "left right before after lift",
        "lift + before*(a + left) + (after - before)*smelu(a + (left - right)/2, (left + right)/2)",
    ),
}

ALIASES = {
    "gsmelu": "generalized_smelu",
    "generalisedsmelu": "generalized_smelu",
    "swish1": "silu",
    "lrelu": "leaky_relu",
    "ln": "log",
    "arctan": "atan",
    "arcsinh": "asinh",
    "maximum": "max",
    "minimum": "min",
}

REFERENCES = ("relu", "silu")  # trained beside the candidates of every search
