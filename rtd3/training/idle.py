"""Settings that were chosen and have no effect."""

from collections.abc import Iterable, Iterator

from rtd3.settings import Settings

_MEMORY = (
    *("model.core", "model.hidden_size", "model.layers", "model.embedding_size"),
    *("model.initial_state", "model.shared_encoder", "model.prev_action", "model.prev_reward"),
    *("model.obs_difference", "model.obs_averages", "algo.prediction_weight"),
    *("replay.burn_in", "replay.stored_state", "replay.refresh_state"),
)
_ACTOR = (
    *("algo.critics", "algo.dynamics_weight", "algo.pessimism", "algo.policy_delay"),
    *("algo.target_noise", "algo.target_noise_clip", "algo.action_penalty", "algo.noise"),
    *("algo.noise_correlation", "algo.final_noise", "model.shared_encoder", "model.action_gain"),
)
_PRIORITIES = (
    "replay.priority_exponent",
    "replay.priority_max_share",
    "replay.importance_exponent",
)


def warnings_for(settings: Settings, chosen: Iterable[str]) -> Iterator[str]:
    """`chosen` are the keys that differ from their defaults."""
    algo, replay, left = settings.algo, settings.replay, set(chosen)
    for idle, cause, keys in (
        (not settings.model.lstm, "model.lstm=false", _MEMORY),
        (algo.name == "r2d2", "algo=r2d2", _ACTOR),
        (
            algo.name != "r2d2",
            f"algo={algo.name}",
            ("algo.target_every", "algo.epsilon", "algo.epsilon_ladder"),
        ),
        (algo.critics == 1, "one critic", ("algo.pessimism",)),
        (not algo.target_noise, "algo.target_noise=0", ("algo.target_noise_clip",)),
        (not replay.stored_state, "replay.stored_state=false", ("replay.refresh_state",)),
        (not replay.prioritized, "replay.prioritized=false", _PRIORITIES),
        (
            not replay.her,
            "replay.her=false",
            ("replay.her_strategy", "replay.her_fraction", "replay.her_focus"),
        ),
    ):
        if idle and (found := sorted(left.intersection(keys))):
            left.difference_update(found)
            verb = "has" if len(found) == 1 else "have"
            yield f"{', '.join(found)} {verb} no effect with {cause}."
    if algo.name == "ddpg" and (algo.critics, algo.policy_delay, algo.target_noise) != (1, 1, 0):
        yield (
            f"This is not plain DDPG: it has algo.critics={algo.critics}, "
            f"algo.policy_delay={algo.policy_delay} and algo.target_noise={algo.target_noise}."
        )
