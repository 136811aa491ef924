"""The faults that a run can be seen to have. Each is a function from the evidence to a finding."""

from statistics import fmean

import numpy as np

from rtd3.evaluation.intervals import clear_sign
from rtd3.reports.evidence import Evidence, Finding
from rtd3.reports.words import command, figure
from rtd3.reports.yardsticks import CONSTANT, CONTROLLER, RANDOM, UNTRAINED
from rtd3.runs import limits

_FALL, _RISE = 0.3, 0.1  # of all that was gained
# Of a value's size. The critics learn from an agent that explores, so they are often a little low.
_MISJUDGED = {1: 0.5, -1: 0.75}
_SATURATED, _TIMED_OUT, _EARLY = 0.9, 0.7, 0.25  # shares of the steps, and of the episodes
_TRAVEL, _REVERSALS = 0.1, 0.4  # of the range, and of the steps
_CONTROLLERS_TRAVEL = 4  # With one, more than so many times its travel, and half of `_TRAVEL`.
_NEARLY = 0.9  # of a good random step's reward
_OUTLYING = 5  # interquartile ranges
_LEAST_LR, _USUAL_LR = 1e-5, 3e-3
_NAMES = {RANDOM: "chance", UNTRAINED: "untrained", CONSTANT: "a constant action"}


def rare_losses(evidence: Evidence) -> Finding | None:
    if not evidence.run.summary.get("rare_losses"):
        return None
    episodes = 20 * evidence.run.settings.get("eval.episodes", 1)
    return Finding(
        "too few episodes for its rare losses",
        "Training met rare losses that each outweigh a whole evaluation. In so few episodes, "
        "whoever risks them looks better than it is, so compare returns over many more.",
        command("eval", {"run": evidence.run.path, "eval.episodes": episodes}, evidence.changes),
    )


def has_not_learnt(evidence: Evidence) -> Finding | None:
    """It names the weakest yardstick that the policy does not beat."""
    if not ((trial := evidence.trial) and evidence.has_enough):
        return None
    unbeaten = (x for x in _NAMES if x in trial.yardsticks and not evidence.beats(x))
    if not (who := next(unbeaten, None)):
        return None
    remedy, change = evidence.longer, {}
    if evidence.run.settings.get("algo.lr", _USUAL_LR) < _LEAST_LR:
        remedy, change = "raise its tiny learning rate", {"algo.lr": _USUAL_LR}
    elif who != CONSTANT and evidence.may_explore:
        remedy += " and explore more"
        change = {"algo.pushes": min(max(2 * evidence.setting("algo.pushes"), 0.2), 0.5)}
    which = f" ({trial.constant.action})" if trial.constant and who == CONSTANT else ""
    how = "worse" if clear_sign(trial.lead_over(who)) < 0 else "not clearly better"
    return Finding(
        f"no better than {_NAMES[who]}",
        f"It is {how} than {who}{which}: {figure(fmean(trial.returns))} against "
        f"{figure(fmean(trial.yardsticks[who]))}. See whether rtd3 check finds a fault in the "
        f"environment; if not, {remedy}.",
        evidence.resume(change),
    )


def not_ahead_of_the_controller(evidence: Evidence) -> Finding | None:
    if not ((trial := evidence.trial) and trial.controller) or evidence.beats(CONTROLLER):
        return None
    if not ((is_behind := clear_sign(trial.lead_over(CONTROLLER)) < 0) or evidence.has_enough):
        return None
    return Finding(
        "behind the controller" if is_behind else "no clear lead over the controller",
        f"The controller {'is still better' if is_behind else 'may be as good, or better'}: "
        f"{figure(fmean(trial.controller))} against {figure(fmean(trial.returns))}. "
        f"Keep it in charge, and {evidence.longer}.",
        evidence.resume(),
    )


def breaks_a_limit(evidence: Evidence) -> Finding | None:
    if not ((trial := evidence.trial) and trial.conduct):
        return None
    both = trial.conduct.info, evidence.run.limits
    if not (passed := [limits.in_words(name, *both) for name in limits.broken(*both)]):
        return None
    return Finding(
        "breaks a limit",
        f"On new episodes it has {', '.join(passed)}. The price of passing a limit rises as "
        f"training goes on, so {evidence.longer}, and choose best.pt on more episodes.",
        evidence.resume(_more_episodes(evidence)),
    )


def _more_episodes(evidence: Evidence) -> dict[str, float]:
    return {"eval.episodes": min(4 * evidence.run.settings.get("eval.episodes", 1), 1000)}


def ends_early(evidence: Evidence) -> Finding | None:
    """An end looks like failure if its step is a penalty, or if it cuts off steps that pay."""
    if not ((trial := evidence.trial) and (own := trial.conduct)) or own.early < _EARLY:
        return None
    last, other = own.last_reward, own.other_reward
    is_penalty = last < min(3 * other, 0)
    if not (is_penalty or (other > 0 and last < 2 * other)):
        return None
    remedy, change = f"{evidence.longer.capitalize()}.", {}
    gamma = trial.values.gamma if trial.values else None
    if gamma and other < 0 and other < last * (1 - gamma):
        remedy = "Over its horizon, going on costs more than that, so shorten the horizon."
        change = {"algo.gamma": max(1 - 2 * other / last, 0.5)}
    return Finding(
        "ends early",
        f"{own.early:.0%} of its episodes end early, after {own.early_length:,.0f} steps on "
        f"average, and that looks like failure: the last step pays {figure(last)}, and the others "
        f"{figure(other)}. {remedy}",
        evidence.resume(change),
    )


def bad_episodes(evidence: Evidence) -> Finding | None:
    """Far from the usual ones, and from what the strongest yardstick loses on that seed too."""
    if not ((trial := evidence.trial) and evidence.has_enough and trial.yardsticks):
        return None
    lead = np.array(trial.lead_over(trial.strongest))
    returns = np.array(trial.returns[: len(lead)])
    low, median, high = np.percentile(returns, [25, 50, 75])
    much = (median - evidence.floor if trial.chance else abs(median)) / 2
    bad = (returns < low - _OUTLYING * (high - low)) & (returns < median - much)
    if not (bad := bad & (lead < np.median(lead) - much)).any():
        return None
    return Finding(
        "bad episodes",
        f"Its worst episodes are far below its usual ones: {bad.sum()} of {len(bad)} earn about "
        f"{figure(returns[bad].mean())}, and a usual one {figure(median)}. It has seen too little "
        f"of such cases, so {evidence.longer}, and choose best.pt on more episodes.",
        evidence.resume(_more_episodes(evidence)),
    )


def chatters(evidence: Evidence) -> Finding | None:
    if not ((trial := evidence.trial) and (own := trial.conduct)):
        return None
    theirs = trial.controller_conduct.travel if trial.controller_conduct else {}
    most = {name: max(_CONTROLLERS_TRAVEL * x, _TRAVEL / 2) for name, x in theirs.items()}
    restless = [
        name
        for name, travel in own.travel.items()
        if travel > most.get(name, _TRAVEL) and own.reversals[name] > _REVERSALS
    ]
    if not restless:
        return None
    name = max(restless, key=own.travel.__getitem__)
    beside = f", and under the controller by {theirs[name]:.1%}" if theirs else ""
    return Finding(
        "chatters",
        f"It chatters: {name} moves by {own.travel[name]:.0%} of its range at each step{beside}, "
        f"and reverses in {own.reversals[name]:.0%} of the steps. That wears an actuator out. "
        "Unless the task needs it, raise the price of a change.",
        evidence.resume({"algo.smoothness": 3 * max(evidence.setting("algo.smoothness"), 1)}),
    )


def collapsed(evidence: Evidence) -> Finding | None:
    """Two evaluations in a row make a peak or an end, since one may be luck."""
    run = evidence.run
    if len(run.returns) < 4:
        return None
    pairs = np.lib.stride_tricks.sliding_window_view(run.returns, 2)
    at = int(pairs.min(axis=1).argmax())
    peak, end = pairs[at].min(), pairs[-1].max()
    noise = evidence.noise(at, 2)
    if peak <= evidence.floor or peak - end <= max(_FALL * (peak - evidence.floor), 2 * noise):
        return None
    return Finding(
        "collapsed",
        f"It collapsed after a peak: evaluations reached {figure(peak)} around step "
        f"{run.steps[at]:,.0f}, and ended at {figure(fmean(pairs[-1]))}. Deploy best.pt, not "
        "last.pt. Smaller updates are steadier.",
        evidence.resume({"algo.lr": evidence.setting("algo.lr") / 3}),
    )


def still_improving(evidence: Evidence) -> Finding | None:
    """The last quarter of the evaluations against the best quarter before it."""
    run, target = evidence.run, evidence.run.settings.get("train.target_return")
    size = round(len(run.returns) / 4)
    if not size or (target is not None and run.returns[-1] >= target):
        return None
    means = np.lib.stride_tricks.sliding_window_view(run.returns[:-size], size).mean(axis=1)
    at, end = int(means.argmax()), run.returns[-size:].mean()
    if end - means[at] <= max(_RISE * abs(end - evidence.floor), 2 * evidence.noise(at, size)):
        return None
    if evidence.trial and evidence.trial.success == 1:
        return None
    return Finding(
        "still improving",
        f"It was still improving: the last quarter of its evaluations has {figure(end)}, and the "
        f"best quarter before that {figure(means[at])}. Train longer.",
        evidence.resume(),
    )


def misjudged_values(evidence: Evidence) -> Finding | None:
    if not ((trial := evidence.trial) and (values := trial.values)):
        return None
    expected, earned = values.episode_means()
    size = fmean(np.abs(np.concatenate(values.earned)))
    if chance := trial.chance:  # A policy whose costs are near 0 is not judged by those alone.
        size = max(size, chance.reward_size / max(1 - values.gamma, 1 / chance.length))
    sign = clear_sign(expected - earned)
    if not sign or abs(np.mean(expected - earned)) <= _MISJUDGED[sign] * size:
        return None
    settings, pessimism = evidence.run.settings, evidence.setting("algo.pessimism")
    has_twins = settings.get("algo.name") != "r2d2" and settings.get("algo.critics", 1) > 1
    if has_twins and pessimism != (1 if sign > 0 else 0):  # It is not at that end yet.
        change = {"algo.pessimism": min(max(pessimism + sign / 2, 0), 1)}
        remedy = f"Make them {'more' if sign > 0 else 'less'} cautious."
    elif sign > 0:
        change = {"algo.lr": evidence.setting("algo.lr") / 3}
        remedy = "Smaller updates feed less on their own errors."
    else:
        change, remedy = {}, "Values climb slowly, so train longer."
    return Finding(
        "values too high" if sign > 0 else "values too low",
        f"The critics {'overrate' if sign > 0 else 'underrate'} the latest policy: they expect a "
        f"discounted return of {figure(expected.mean())}, and it earns {figure(earned.mean())}. "
        + remedy,
        evidence.resume(change),
    )


def saturated(evidence: Evidence) -> Finding | None:
    if not ((trial := evidence.trial) and trial.at_bounds) or trial.success == 1:
        return None
    name, share = trial.most_saturated()
    if share < _SATURATED:
        return None
    penalty = max(10 * evidence.setting("algo.action_penalty"), 0.01)
    return Finding(
        "saturated",
        f"Its actions are saturated: {name} is at a bound in {share:.0%} of the steps, where the "
        "actor barely learns. Unless full power is right, pull it back.",
        evidence.resume({"algo.action_penalty": penalty}),
    )


def runs_out_the_clock(evidence: Evidence) -> Finding | None:
    """Where episodes can end early, it only avoids that, and no step earns more than chance's."""
    if not ((trial := evidence.trial) and (chance := trial.chance)):
        return None
    if not chance.terminated or chance.pays_for_time or (trial.success or 0) > 0.5:
        return None
    # To be paid at nearly every step what chance gets only at its best is more than lasting.
    most = min(chance.high_reward, _NEARLY * chance.high_reward)
    if trial.timed_out < _TIMED_OUT or trial.late_reward > most:
        return None
    gamma = trial.values.gamma if trial.values else evidence.setting("algo.gamma") or 1
    horizon = max(1 - gamma, 0.005)
    return Finding(
        "runs out the clock",
        f"It only runs out the clock: {trial.timed_out:.0%} of its episodes end at the time limit, "
        f"and their second half pays {figure(trial.late_reward)} a step, which random actions "
        "reach too. Unless lasting is the task, a shorter horizon makes waiting worth less.",
        evidence.resume({"algo.gamma": max(1 - 2 * horizon, 0)}),
    )


CHECKS = (
    breaks_a_limit,
    has_not_learnt,
    not_ahead_of_the_controller,
    ends_early,
    bad_episodes,
    chatters,
    runs_out_the_clock,
    collapsed,
    misjudged_values,
    saturated,
    still_improving,
)


@np.errstate(all="ignore")
def findings_of(evidence: Evidence) -> list[Finding]:
    """The gravest first."""
    if rare := rare_losses(evidence):  # The others go by returns that leave those losses out.
        return [rare]
    # The ups and downs of a policy that only guesses are luck.
    chance = evidence.trial and evidence.trial.chance
    guesses = chance and evidence.has_enough and not evidence.beats(RANDOM)
    passed = (collapsed, still_improving, bad_episodes) if guesses else ()
    return [found for check in CHECKS if check not in passed and (found := check(evidence))]
