/* A recorded step: whether an episode begins, the arguments, and the action before it. */
typedef struct {
    float is_first, reward, obs[$OBS_SIZE], before[$ACTION_SIZE];
{% if p.net.sizes.masked %}
    float mask[$MASK_SIZE];
{% endif %}
{% if p.net.sizes.corrects %}
    float base[$ACTION_SIZE];
{% endif %}
} @recorded;

static int @replay(@state *state, const @recorded *step, float *action)
{
    if (step->is_first != 0.0f) @reset(state);
    for (int i = 0; state->started && i < $ACTION_SIZE; i++) state->last_action[i] = step->before[i];
{% if p.net.sizes.masked %}
    unsigned char mask[$MASK_SIZE];
    for (int i = 0; i < $MASK_SIZE; i++) mask[i] = step->mask[i] != 0.0f;
{% endif %}
    return @step(state, step->obs, action{{ ", mask" if p.net.sizes.masked }}{{ ", step->reward" if p.net.inputs.reward }}
{{- ", step->base" if p.net.sizes.corrects }}{{ ", 0" if p.reads_applied }});
}
