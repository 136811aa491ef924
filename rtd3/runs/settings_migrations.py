"""From the settings that an earlier release stored to today's. It needs no torch."""

import copy
from typing import Any

# The settings that a release lacked, each with the value by which its runs behaved.
_ADDED: dict[str, Any] = {
    "env": {
        "privileged": None,
        "applied_action": None,
        "backend": "inline",
        "timeout": None,
        "missing": [],
        "reset_options": {},
    },
    "model": {
        "obs_averages": [],
        "reward_head": False,
        "action_gain": 1.0,
        "effect_size": 0,
        "image_features": 32,
        "stochastic": False,
    },
    "algo": {
        "encoder_rate": 1.0,
        "memory_decay": 0.0,
        "optimiser": "adam",
        "value_weighting": False,
        "dynamics_weight": 0.0,
        "trace_decay": 0.0,
        "pessimism": 1.0,
        "action_penalty": 0.0,
        "smoothness": 0.0,
        "calm_episodes": 0.0,
        "pushes": 0.0,
        "curiosity": 0.0,
        "averaging": 0.0,
        "anneal_steps": None,
        "final_lr": None,
        "final_gamma": None,
        "final_noise": None,
    },
    "replay": {"refresh_state": False, "reread_every": 0, "her_focus": 1.0},
    "data": {
        "controller": None,
        "correction": None,
        "noise": 0.05,
        "dataset": None,
        "share": 0.5,
        "leash": None,
        "leash_steps": 1000,
    },
    "train": {
        "offline_updates": 0,
        "warmup_updates": 0,
        "slow_after": None,
        "overlap": False,
        "limits": {},
    },
    "eval": {"metric": "return", "playoffs": 0, "dataset": None, "reset_options": {}, "vary": {}},
    "tracker": {"name": None, "project": "rtd3"},
    "callbacks": [],
    "init": None,
}
_REMOVED = {
    "algo": ("noise_correlation", "privileged_weight", "target_every", "curiosity_steps"),
    "replay": ("her_strategy", "least_steps", "priority_max_share"),
}


def upgraded(saved: dict[str, Any], fallback: dict[str, Any] = _ADDED) -> dict[str, Any]:
    """With today's keys. One that is lacking takes its value from `fallback`."""
    values = copy.deepcopy(saved)
    # Section by section and no deeper: an argument that was taken out of a file stays out.
    for name, default in copy.deepcopy(fallback).items():
        section = values.setdefault(name, default)
        if isinstance(section, dict) and isinstance(default, dict):
            section |= {key: x for key, x in default.items() if key not in section}
    for name, keys in _REMOVED.items():
        for key in keys if isinstance(values.get(name), dict) else ():
            values[name].pop(key, None)
    return values
