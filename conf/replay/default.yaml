capacity: ${rtd3.measured:1000000}  # steps kept; an episode's last observation counts as one
batch_size: ${rtd3.measured:16}  # windows per update
sequence_length: ${rtd3.measured:16}  # trained steps per window
least_steps: ${rtd3.measured:0}  # if whole episodes span fewer steps than this, more join the update
burn_in: ${rtd3.measured:4}  # steps read without gradient before the trained ones
stored_state: ${rtd3.measured:true}  # start a window from the state that the agent had there
refresh_state: ${rtd3.measured:false}  # an update replaces the stored state at each window's end with its own
reread_every: 0  # updates after which all stored states are computed anew; 0 is never
prioritized: false  # sample windows by their TD error
priority_exponent: 0.9  # 0 is uniform; 1 is in proportion to the priority
priority_max_share: 0.9  # share of the largest TD error in a priority; the rest is the mean
importance_exponent: 0.6  # how fully the loss corrects for prioritised sampling
her: false  # hindsight replay, for environments with goals
her_strategy: future  # where new goals come from: future, final or episode
her_fraction: 0.8  # share of the trained steps that get a new goal
her_focus: 1.0  # sample episodes in which the achieved goal moved this many times as often
