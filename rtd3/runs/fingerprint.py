"""The hash by which a file of episodes names the policy that played them."""

import hashlib
import json
from typing import Any

import numpy as np


def fingerprint_of(model: dict[str, Any], layout: dict[str, Any], weights: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps([model, layout], default=str).encode())
    for value in weights.values():
        digest.update(np.asarray(value).tobytes())
    return digest.hexdigest()
