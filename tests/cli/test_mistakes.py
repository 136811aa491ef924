"""Each mistake ends in a short message with its cause, its value and a remedy."""

import shutil
import sys
from pathlib import Path

import pytest
import torch

from tests.support.runs import ENVS, QUICK, finish, start, summary


def assert_refused(result, *parts):
    code, output = result
    message = output.partition("rtd3: error: ")[2]
    assert code == 2
    assert all(part in message for part in parts), output
    assert 0 < len(message) < 500


MISTAKES = {
    "env=Pendlum-v1": ["Pendlum-v1", "Did you mean Pendulum-v1?"],
    "env=Pendulum-v0": ["Did you mean Pendulum-v1?"],
    "env=Ant-v3": ["env=Ant-v3 cannot be made", "The newest is Ant-v5"],
    "-m seed=glob(*)": ["glob picks among"],
    "algo.name=td4": ["algo.name=td4", "Did you mean td3?"],
    "env.backend=inlin": ["env.backend=inlin", "Did you mean inline?"],
    "recipe=larg": ["recipe=larg", "Did you mean large?"],
    "recipe=upright": ["recipe=upright", "large", "CHANGELOG.md"],
    "tracker=mlfow": ["Did you mean mlflow?"],
    "eval.metric=reward": ["return, success or info/KEY"],
    "callbacks=[Stop]": ["module:Class"],
    "callbacks=[pathlib:Path]": ["not an instance of rtd3.Callback"],
    "env=pendulm_v": ["Did you mean pendulum_v?"],
    f"env={ENVS}:Wallk": ["Wallk", "Did you mean Walk?"],
    f"env={ENVS}:Wallk-v0": ["Did you mean Walk-v0?"],
    "env=nowhere:Env": ["cannot find the module 'nowhere'", "PYTHONPATH"],
    "env=envs/plant.py:Env": ["not a module name"],
    f"env={ENVS}:Walk +env.kwargs.lenght=3": ["lenght", "Did you mean length?"],
    "+env.kwargs.gravity=3": ["gravity", "It takes (render_mode, g)"],
    "env.wrappers=[ClipRewrd]": ["Did you mean ClipReward?"],
    "env.wrappers=[3]": ["module:Class"],
    "algo=td4": ["algo=td4", "Did you mean td3?"],
    "algo.gama=1": ["algo.gama", "Did you mean algo.gamma?", "CHANGELOG.md"],
    "+algo.gama=1": ["algo.gama", "Did you mean algo.gamma?"],
    "++modle.lstm=false": ["Did you mean model.lstm?"],
    "algo.noise_correlation=0.9": ["no setting algo.noise_correlation", "CHANGELOG.md"],
    "gamma=0.9": ["Did you mean algo.gamma?"],
    "~algo.tau": ["algo.tau", "needed"],
    "epochs=10": ["no epochs", "train.updates_per_step"],
    "+train.epochs=10": ["no epochs", "train.updates_per_step"],
    "model.core=lsmt": ["Did you mean lstm?"],
    "model.core=nowhere:Core": ["cannot find the module 'nowhere'"],
    "algo.gamma=1.5": ["algo.gamma=1.5", "between 0 and 1"],
    "algo.lr=nan": ["algo.lr=nan", "above 0"],
    "train.steps=many": ["train.steps=many", "whole number"],
    "train.steps=250.5": ["whole number"],
    "train.steps=null": ["whole number"],
    "model.lstm=maybe": ["true or false"],
    "model.initial_state=random": ["zeros, learned"],
    "seed=0,1": ["-m"],
    "launcher=joblib": ["-m"],
    "pendulum": ["KEY=VALUE"],
    "env.keep=[0,": ["brackets"],
    "env.keep=[0,3]": ["no index 3", "0 to 2"],
    "env.keep=[1,1]": ["twice"],
    "env.keep=[]": ["at least one"],
    "env.keep=1": ["a list"],
    f"env={ENVS}:nested env.keep=[pixel]": ["no key pixel", "Did you mean pixels?"],
    "train.warmup_steps=200": ["train.warmup_steps=200", "train.steps=200", "no update"],
    "train.updates_per_step=0": ["above 0"],
    "train.updates_per_step=0.001": ["gives 0 updates"],
    "algo.policy_delay=500": ["algo.policy_delay"],
    "algo.anneal_steps=null algo.final_lr=1e-4": ["algo.anneal_steps=200", "algo.final_lr=null"],
    "algo.final_gamma=0.9": ["algo.final_gamma needs algo.gamma"],
    "algo.final_lr=null algo.anneal_steps=100": ["nothing to move", "algo.final_lr"],
    "train.target_return=0": ["eval.every=0"],
    "replay.capacity=5": ["replay.capacity=5", "at least"],
    "replay.capacity=1e12": ["replay.capacity=1000000000000 needs", "GB", "bytes per step"],
    "device=cuda:99": ["device=cuda:99", "device=cpu"],
    "device=gpu": ["cuda"],
    "env=CartPole-v1 algo=td3": ["discrete", "algo=r2d2"],
    "algo=r2d2": ["continuous", "algo=td3"],
    f"env={ENVS}:unbounded": ["infinite bounds", "Box(-1.0, 1.0, (2,))"],
    f"env={ENVS}:typist": ["Text", "ActionWrapper"],
    f"env={ENVS}:listing": ["obs.log", "Sequence", "env.keep"],
    f"env={ENVS}:OldReset": ["old Gym API"],
    f"env={ENVS}:GlobalSimulator env.num_envs=2": ["share", "env.num_envs=1"],
    "replay.her=true": ["needs goals", "desired_goal"],
    "env=point_goal model.prev_reward=true": ["replay.her=true", "model.prev_reward=true"],
    "resume=nowhere": ["nowhere does not exist"],
    "resume=.": ["holds no checkpoints/last.pt"],
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_explained_and_leaves_nothing_behind(cli, mistake):
    assert_refused(cli("train", *QUICK, *mistake.split()), *MISTAKES[mistake])
    assert not Path("outputs").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_one(cli):
    assert_refused(cli("train", "device=cuda"), "device=cuda", "no CUDA devices", "device=cpu")


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("gymnasium_robotics", "train env=fetch_reach", "robotics"),
        ("mlflow", "train tracker=mlflow", "mlflow"),
        ("wandb", "train tracker=wandb", "wandb"),
        ("mujoco", "train env=HalfCheetah-v5", "mujoco"),
        ("onnxscript", "export run=RUN", "onnx"),
        ("ray", "eval run=RUN eval.backend=ray out=x.csv", "ray"),
        ("hydra_plugins.hydra_joblib_launcher", "train -m launcher=joblib", "sweep"),
    ],
)
def test_a_missing_extra_is_named(cli, monkeypatch, trained, module, command, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert_refused(cli(*command.replace("RUN", str(trained)).split()), f'pip install ".[{extra}]"')


@pytest.mark.parametrize(
    ("fault", "field"), [("nan_obs", "obs[1] is nan"), ("inf_reward", "reward is inf")]
)
def test_nan_from_the_environment_names_the_step_and_the_field(cli, fault, field):
    result = cli(
        "train",
        *QUICK,
        f"env={ENVS}:Walk",
        f"env.kwargs.fault={fault}",
        "env.kwargs.at=31",
        "hydra.run.dir=run",
    )
    assert_refused(result, "At step 31 (step 4 of its episode)", field)
    assert summary("run")["status"] == "failed"


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "foreign", "newer"])
def test_a_damaged_checkpoint(cli, trained, damage):
    file = Path(shutil.copytree(trained, "run")) / "checkpoints/last.pt"
    data = file.read_bytes()
    if damage in ("foreign", "newer"):
        torch.save({"format_version": 99, "policy": {}} if damage == "newer" else [1], file)
    else:
        at = data.index(
            torch.load(file, weights_only=True)["policy"]["head.layers.0.weight"].numpy().tobytes()
        )
        flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        file.write_bytes({"cut": data[:-100], "flipped": flipped, "empty": b""}[damage])
    expected = {"foreign": "not an rtd3 checkpoint", "newer": "Upgrade rtd3"}.get(
        damage, "is damaged"
    )
    assert_refused(cli("train", "resume=run"), "last.pt", expected)


@pytest.mark.parametrize(
    "override",
    [
        "model.hidden_size=9",
        "model.lstm=false",
        "algo=ddpg",
        "env=pendulum_v",
        "env=CartPole-v1",
        "replay.capacity=999",
        "seed=5",
    ],
)
def test_an_override_that_cannot_apply_to_the_saved_run(cli, trained, override):
    before = (trained / "config.yaml").read_bytes()
    assert_refused(cli("train", f"resume={trained}", "train.steps=300", override), "cannot apply")
    assert (trained / "config.yaml").read_bytes() == before


def test_a_traceback_shows_only_for_a_fault_in_the_users_own_code():
    code, output = finish(start("train", "algo.gamma=1.5"))
    assert (code, len(output.splitlines())) == (2, 1)
    Path("broken.py").write_text("import not_installed")
    code, output = finish(start("train", "env=broken:Env"))
    assert code == 1
    assert 'broken.py", line 1' in output
