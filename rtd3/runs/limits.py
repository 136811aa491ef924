"""Holding the means of some episodes against `train.limits`. Both go by the numbers' names."""


def broken(means: dict[str, float], limits: dict[str, float]) -> list[str]:
    return [name for name, limit in limits.items() if means.get(name, limit) > limit]


def excess(means: dict[str, float], limits: dict[str, float]) -> float:
    """0 within all limits. Each that is passed counts relative to its size."""
    return sum((means[x] - limits[x]) / (abs(limits[x]) or 1) for x in broken(means, limits))


def in_words(name: str, means: dict[str, float], limits: dict[str, float]) -> str:
    return f"{name.removeprefix('info/')} {means[name]:.3g} (limit {limits[name]:g})"
