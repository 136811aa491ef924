"""Whether two copies of an environment can live side by side."""

import numpy as np

from rtd3.envs import calls
from rtd3.envs.generators import preserved_generators
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env


def share_state(moved: Env, other: Env, layout: Layout) -> bool:
    """Whether resetting `other` changes what `moved` does next, as with one global simulator."""

    def trace(disturb: bool) -> list[bytes | float]:
        seen: list[bytes | float] = []
        calls.reset(moved, 0)
        for _ in range(2):
            action, _ = layout.actions.apply(np.full(layout.actions.size, 0.5, np.float32))
            obs, reward, terminated, truncated, _ = calls.step(moved, action)
            seen += [layout.obs.encode(obs).tobytes(), reward]
            if terminated or truncated:
                break
            if disturb:
                with preserved_generators():
                    calls.reset(other, 1)
        return seen

    try:
        with preserved_generators():
            alone = trace(False)
            return trace(True) != alone and trace(False) == alone
    except Exception:
        return False  # The real episodes will meet the fault, and say at which step.
