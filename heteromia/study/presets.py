"""Named starting points for a study. Keys that a study gives itself go first."""

from typing import Any, Literal

Preset = Literal["quick", "default", "paper", "full"]

_DEFENCES = [
    {"weight_decay": 0.01},
    {"weight_decay": 0.1},
    {"rounds": 30},
    {"rounds": 10},
    {"epsilon": 8},
    {"epsilon": 2},
    {"epsilon": 0.5},
]
_OPEN_QUESTIONS = [
    {
        "datasets": ["heart"],
        "splits": ["natural"],
        "all_roles": True,
        "attacks": ["nasr", "loss", "blind"],
    },
    {"splits": ["dial:0.25", "dial:0.5", "dial:0.75"]},
    {"splits": ["clusters", "attribute:age", "label-skew:2", "quantity-skew:2"]},
    {
        "datasets": ["heart"],
        "splits": ["natural"],
        "roles": [
            {"target": "VA", "attacker": "CH", "third_party": "CL", "other_clients": "HU"},
            {"target": "VA", "attacker": ["CH", "HU"], "third_party": "CL"},
            {"target": "VA", "attacker": "CH", "third_party": ["CL", "HU"]},
        ],
    },
    {
        "splits": ["natural"],
        "models": [{"strategy": "fedprox"}, {"strategy": "fedadam"}, "central", "logistic"],
    },
    {
        "splits": ["natural"],
        "models": ["forest", "boosting"],
        "attacks": ["loss", "blind", "lira", "rmia"],
    },
    {"datasets": ["heart"], "splits": ["natural"], "models": _DEFENCES},
    {"attacks": ["shadow", "lira-joint", "lira-offline", "rmia-offline", "trajectory"]},
]

PRESETS: dict[str, dict[str, Any]] = {
    "quick": {
        "seeds": 3,
        "attacks": ["nasr", "loss", "blind", "insider"],
        "models": [{"rounds": 30}],
        "permutations": 49,
    },
    "default": {},
    "paper": {
        "attacks": ["nasr", "loss", "blind"],
        "models": [{"hidden": [1024, 512, 256, 128], "features": "integers", "observed_rounds": 1}],
        "distances": ["authors"],
    },
    "full": {
        "distances": ["hellinger", "bhattacharyya", "symmetric-kl"],
        "variations": _OPEN_QUESTIONS,
    },
}
