"""The environments of a run: the training copies, and one to evaluate on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rtd3.envs.copies import share_state
from rtd3.envs.generators import preserved_generators
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env, EnvFactory, make_env
from rtd3.errors import Rtd3Error, describe
from rtd3.settings import Settings


class Environments:
    def __init__(self, settings: Settings, factory: EnvFactory | None) -> None:
        self._settings, self._factory = settings, factory
        self.copies = [make_env(settings.env, factory)]
        self._evaluation: Env | None = None
        # True if evaluating would disturb a running training episode.
        self.exclusive = settings.env.single_instance

    def make_others(self, layout: Layout, say: Callable[[str], None]) -> None:
        settings, first = self._settings, self.copies[0]
        while len(self.copies) < settings.env.num_envs:
            self.copies.append(make_env(settings.env, self._factory))
        if len(self.copies) > 1 and share_state(self.copies[1], first, layout):
            raise Rtd3Error(
                f"env.num_envs={len(self.copies)}, but the copies of this environment share "
                "their state. Set env.num_envs=1, or give each copy its own simulator."
            )
        if self.exclusive or not settings.eval.every:
            return
        try:
            with preserved_generators():
                self._evaluation = self._make_for_evaluation()
        except Exception as error:
            if isinstance(error, Rtd3Error) or len(self.copies) > 1:
                raise
            reason = f"A second copy of the environment failed to start ({describe(error)})"
        else:
            if mismatch := layout.mismatch(self._evaluation, settings.env.keep):
                raise Rtd3Error(f"eval.env_kwargs must not change the spaces: {mismatch}.")
            if not share_state(self._evaluation, first, layout):
                return
            reason = "Copies of the environment share their state"
        self.exclusive = True
        say(f"{reason}, so evaluations wait for the end of a training episode.")

    def _make_for_evaluation(self) -> Env:
        return make_env(self._settings.env, self._factory, self._settings.eval.env_kwargs)

    @contextmanager
    def for_evaluation(self) -> Iterator[Env]:
        with preserved_generators():
            if self._evaluation is not None:
                yield self._evaluation
            elif not self._settings.eval.env_kwargs:
                yield self.copies[0]
            else:  # The one copy that may exist gives way to one with other arguments.
                self.copies.pop().close()
                with self._make_for_evaluation() as env:
                    yield env
                self.copies.append(make_env(self._settings.env, self._factory))

    def close(self) -> None:
        for env in (*self.copies, self._evaluation):
            if env is not None:
                env.close()
