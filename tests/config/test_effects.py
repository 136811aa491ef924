"""A setting does what it says, or says that it does nothing."""

import pytest
from hydra.core.hydra_config import HydraConfig

import rtd3
from rtd3.config.compose import compose
from tests.support.runs import HABITS, QUICK, checkpoint, quick, settings_for, summary


@pytest.mark.parametrize("spelling", ["algo=ddpg", "algo.name=ddpg"])
@pytest.mark.parametrize("preset", ["pendulum", "locomotion", "fetch_push", "walker_v"])
def test_ddpg_is_ddpg_under_any_preset(preset, spelling):
    algo = settings_for(f"env={preset}", spelling).algo
    assert (algo.critics, algo.policy_delay, algo.target_noise) == (1, 1, 0)


def test_a_stored_ddpg_run_with_td3s_values_goes_on_with_them():
    run = quick("algo=ddpg", "algo.critics=2", "algo.policy_delay=2", "algo.target_noise=0.2")
    rtd3.train(f"resume={run}", "train.steps=220")
    assert checkpoint(run)["settings"]["algo"]["critics"] == 2


@pytest.mark.parametrize(
    ("cause", "setting"),
    [
        ("model.lstm=false", "model.obs_averages=[5]"),
        ("model.lstm=false", "model.prev_reward=true"),
        ("env=CartPole-v1", "algo.critics=3"),
        ("env=CartPole-v1", "algo.dynamics_weight=1"),
        ("env=CartPole-v1", "model.shared_encoder=false"),
        ("env=pendulum", "algo.curiosity=0.1"),
        ("model.lstm=false", "replay.reread_every=2"),
        ("env=pendulum", "algo.epsilon=0.1"),
        ("env=pendulum", "replay.her_fraction=0.5"),
    ],
)
def test_a_setting_without_effect_is_named_and_the_command_runs(cli, cause, setting):
    code, output = cli(
        "train", cause, setting, "train.steps=24", "train.warmup_steps=20", "eval.every=0"
    )
    assert code == 0
    assert f"warning: {setting.partition('=')[0]} has no effect with" in output


@pytest.mark.parametrize("preset", ["pendulum_p", "cue", "point_goal", "CartPole-v1"])
def test_a_preset_warns_of_nothing(cli, preset):
    assert "no effect" not in cli("check", f"env={preset}")[1]


@pytest.mark.long
def test_whole_number_keys_of_an_argument_stay_numbers(cli):
    env = f"env={HABITS}:Priced", "+env.kwargs.table={1:2.0}"
    assert cli("train", "-m", *QUICK, *env, "hydra.sweep.dir=sweep")[0] == 0
    assert summary("sweep/0")["final_return"] == 10
    assert "Mean return 15 " in cli("eval", "run=sweep/0", "+env.kwargs.table={1:3.0}")[1]


@pytest.mark.long
def test_a_sweep_takes_a_glob(cli):
    assert (
        cli(
            "train",
            "-m",
            *QUICK,
            "algo=glob(*,exclude=[auto,hybrid,r2d2,sac,td3])",
            "hydra.sweep.dir=s",
        )[0]
        == 0
    )
    assert checkpoint("s/0")["settings"]["algo"]["name"] == "ddpg"


@pytest.mark.long
def test_an_interval_on_a_whole_number_key_gives_whole_numbers(cli):
    search = "search=optuna", "hydra.sweeper.n_trials=1", "model.layers=interval(2,4)"
    assert cli("train", "-m", *QUICK, *search, "hydra.sweep.dir=s")[0] == 0
    assert checkpoint("s/0")["settings"]["model"]["layers"] in (2, 3, 4)


@pytest.mark.parametrize(("device", "gpus"), [("cuda", 1), ("cuda:0", 1), ("cpu", None)])
def test_a_cluster_is_asked_for_a_gpu_if_the_job_needs_one(monkeypatch, device, gpus):
    seen = []
    monkeypatch.setattr(HydraConfig, "set_config", lambda self, config: seen.append(config))
    compose(
        [
            "env=pendulum",
            "launcher=slurm",
            f"device={device}",
            "hydra.run.dir=a",
            "hydra.sweep.dir=a",
        ]
    )
    assert seen[0].hydra.launcher.gpus_per_node == gpus
