int @step(@state *state, const float obs[$OBS_SIZE], float action[$ACTION_SIZE]
{%- if p.net.sizes.masked %},
    const unsigned char mask[$MASK_SIZE]{% endif %}
{%- if p.net.inputs.reward %},
    float reward{% endif %}
{%- if p.net.sizes.corrects %},
    const float base[$ACTION_SIZE]{% endif %}
{%- if p.reads_applied %},
    const float *applied{% endif %}){# no line end #}
