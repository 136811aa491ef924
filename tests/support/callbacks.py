"""Callbacks as users write them."""

import rtd3


class Notes(rtd3.Callback):
    """Notes each event. At the `nth` of the kind `at`, it does `then`."""

    def __init__(self, at=None, nth=1, then=None):
        self.events, self.at, self.nth, self.then = [], at, nth, then

    def _note(self, kind, run, detail=None):
        self.events.append((kind, run.steps, detail))
        if kind == self.at and len(self.of(kind)) == self.nth:
            self.then(run)

    def of(self, kind):
        return [(steps, detail) for each, steps, detail in self.events if each == kind]

    def on_start(self, run):
        self._note("start", run)

    def on_episode(self, run, episode):
        self._note("episode", run, episode)

    def on_evaluation(self, run, evaluation):
        self._note("evaluation", run, evaluation)

    def on_checkpoint(self, run, path):
        self._note("checkpoint", run, path.name)

    def on_end(self, run):
        self._note("end", run, run.status)


class StopAt(rtd3.Callback):
    def __init__(self, steps=150):
        self.steps = steps

    def step_period(self, run):
        return self.steps

    def on_steps(self, run):
        if run.steps == self.steps:
            run.log("my chart (mine)", 7)
            run.stop()
