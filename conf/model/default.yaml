lstm: true  # false is the baseline without memory: it sees the current observation alone
core: ${rtd3.measured:lstm}  # lstm, chrono, gru, lru, lstm+lru, or module:Class for your own
hidden_size: 64  # units of the core
layers: 1  # stacked layers of the core
embedding_size: 32  # width of the layer before the core
head_sizes: [64, 64]  # hidden layers of the actor and of each critic
initial_state: zeros  # zeros (or what your core declares), or learned
shared_encoder: true  # one encoder, trained by the critics; false gives the actor its own
prev_action: true  # feed the previous action to the encoder
prev_reward: false  # feed the previous reward; a deployed policy must then be given it
obs_difference: true  # feed the change since the last observation, scaled by its own statistics
obs_averages: []  # also feed running averages of the observation, over about this many steps each
layer_norm: ${rtd3.measured:false}  # LayerNorm in the hidden layers of the actor and the critics
reward_head: ${rtd3.measured:false}  # a value is the step's expected reward, learnt on its own, plus the rest
action_gain: ${rtd3.measured:1.0}  # the critics read the action times this
image_features: 32  # numbers that a stem makes of each image
stochastic: false  # the actor learns the deviations with which it explores; algo=sac sets it
