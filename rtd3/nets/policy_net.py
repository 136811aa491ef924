"""The networks that act: all that a checkpoint needs to hold for deployment."""

from dataclasses import dataclass

from torch import nn

from rtd3.nets.encoder import AnyEncoder, Encoder, NoMemory
from rtd3.nets.heads import Actor, DuellingHead
from rtd3.nets.inputs import Inputs, Scaler
from rtd3.settings import ModelSettings


@dataclass(frozen=True)
class Sizes:
    obs: int
    action: int
    goal: int = 0
    discrete: bool = False


def make_encoder(model: ModelSettings, input_size: int) -> AnyEncoder:
    if not model.lstm:
        return NoMemory(input_size)
    learned = model.initial_state == "learned"
    return Encoder(
        input_size, model.embedding_size, model.core, model.hidden_size, model.layers, learned
    )


class PolicyNet(nn.Module):
    """inputs -> encoder -> head. A goal joins the features, after the recurrence."""

    def __init__(self, sizes: Sizes, model: ModelSettings) -> None:
        super().__init__()
        self.sizes, self.model = sizes, model
        history = model.obs_difference, model.obs_averages, model.prev_action, model.prev_reward
        self.inputs = Inputs(sizes.obs, sizes.action, *(history if model.lstm else ()))
        self.goal_scaler = Scaler(sizes.goal)
        self.encoder = make_encoder(model, self.inputs.size)
        widths = [self.encoder.feature_size + sizes.goal, *model.head_sizes, sizes.action]
        self.head = (DuellingHead if sizes.discrete else Actor)(widths, model.layer_norm)
