import numpy as np
import pytest

import rtd3
from tests.support.curricula import Graded, graded_vector
from tests.support.runs import checkpoint, evaluations, quick, same_weights

HOME = "tests.support.curricula"
RAISED = f"env={HOME}:Graded", f"callbacks=[{HOME}:Raise]"
OPTIONS = "+env.reset_options.wage=2", "+env.reset_options.bonus=1", "+eval.reset_options.wage=10"


def levels(run):
    """For each copy, those that each whole episode read."""
    lanes = checkpoint(run)["training"]["replay"]["store"]["vector"]
    return [x[: len(x) // 6 * 6, 0].reshape(-1, 6).numpy() for x in lanes]


@pytest.mark.parametrize(
    "more",
    ["seed=0", "env.single_instance=true", "env.backend=process", f"env={HOME}:MaskedGraded"],
)
def test_training_and_evaluation_reset_with_their_own_options(more):
    run = quick(RAISED[0], more, *OPTIONS, "eval.every=100")
    assert set(checkpoint(run)["training"]["replay"]["store"]["reward"][0].tolist()) == {0, 3}
    assert {float(row["mean_return"]) for row in evaluations(run)} == {5 * 11}


def test_options_that_are_given_later_give_other_episodes():
    run = quick(RAISED[0], *OPTIONS)
    assert rtd3.evaluate(run).mean_return == 5 * 11
    assert rtd3.evaluate(run, "eval.reset_options.bonus=0").mean_return == 5 * 10
    assert rtd3.evaluate(run, "env.reset_options.wage=4").mean_return == 5 * 5


@pytest.mark.parametrize("section", ["env", "eval"])
def test_options_that_cannot_arrive_are_refused(section, tmp_path):
    class Plain(Graded):
        def reset(self, *, seed=None):
            return super().reset(seed=seed)

    for env, cause in (Plain, "takes no options"), (graded_vector, "vector environment"):
        with pytest.raises(rtd3.Rtd3Error, match=f"{section}.reset_options.*{cause}"):
            quick(f"+{section}.reset_options.wage=1", env=env)
    assert not list(tmp_path.iterdir())


def test_a_call_waits_for_the_next_episode():
    (found,) = levels(quick(*RAISED))
    expected = [0] * 9 + [1] * 17 + [2] * 14  # Steps 42 and 126 lie in episodes 9 and 26.
    np.testing.assert_array_equal(found, np.transpose([expected] * 6))


@pytest.mark.parametrize("backend", ["inline", "process"])
def test_a_call_reaches_every_copy_and_a_resume_is_exact(backend):
    given = *RAISED, "env.num_envs=2", f"env.backend={backend}"
    whole, part = quick(*given), quick(*given, "train.steps=126")
    rtd3.train(f"resume={part}", "train.steps=200")
    assert same_weights(whole, part)
    for found in levels(part):
        assert (found == found[:, :1]).all()
        assert [*dict.fromkeys(found[:, 0])] == [0, 1, 2]


def test_a_new_worker_gets_the_latest_call():
    run = quick(*RAISED, "train.steps=150")
    rtd3.train(f"resume={run}", "train.steps=200", "env.backend=process")
    assert (levels(run)[0][30:] == 2).all()


def test_a_single_instance_that_is_made_anew_gets_the_latest_call():
    def make(held_out=False):
        return Graded()

    more = "env.single_instance=true", "+eval.env_kwargs.held_out=true", "eval.every=50"
    np.testing.assert_array_equal(*(levels(quick(RAISED[1], *x, env=make)) for x in (more, ())))


def test_a_call_reaches_the_copies_of_a_vector_environment():
    run = quick(RAISED[1], "train.steps=150", env=graded_vector)
    rtd3.train(f"resume={run}", "train.steps=200")
    for lane in checkpoint(run)["training"]["replay"]["store"]["vector"]:
        assert lane[:, 0].unique_consecutive().tolist() == [0, 1, 2]


class Calling(rtd3.Callback):
    def __init__(self, *call):
        self.call = call

    def on_start(self, run):
        run.call(*self.call)


def test_the_arguments_arrive_as_they_were_given_also_after_a_resume():
    class Noting(Graded):
        def note(self, *arguments):
            noted.append(arguments)

    noted, arguments = [], ("text", {1: [np.float32(0.5), None]}, np.arange(2.0))
    run = quick(env=Noting, callbacks=[Calling("note", *arguments)])
    rtd3.train(f"resume={run}", "train.steps=210", env=Noting)
    np.testing.assert_equal(noted, [arguments] * 2)
    assert type(noted[1][2]) is np.ndarray


@pytest.mark.parametrize(
    ("call", "said"),
    [(["set_levl", 1], "Did you mean set_level"), (["set_level", len], "give numbers, text")],
)
def test_a_call_that_cannot_be_made_is_refused(call, said):
    with pytest.raises(rtd3.Rtd3Error, match=said):
        quick(RAISED[0], callbacks=[Calling(*call)])
