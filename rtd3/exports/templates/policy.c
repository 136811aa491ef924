{% set net, inputs, sizes, actions = p.net, p.net.inputs, p.net.sizes, p.layout.actions %}
{% set remembered = net.encoder.remembered %}
{% macro dense(y, outputs, x, count, name) -%}
@dense({{ y }}, {{ outputs }}, {{ x }}, {{ count }}, @{{ name }}_weight, @{{ name }}_bias);
{%- endmacro %}
{% macro give_up(result) -%}
@fall_back(state, {{ "base, " if sizes.corrects }}action, {{ result }})
{%- endmacro %}
/* A control policy, written by rtd3 {{ version }}. {{ p.stem }}.h says how to call it.
 * The tables come first, then the layers, and @step is at the end. */
#include "{{ p.stem }}.h"

#include <math.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Compile this without -ffast-math, which takes out the tests for NaN."
#endif

#define $LARGEST 3.4028234e38f
#define $VECTOR {{ sizes.obs }} /* the readings as numbers, with a flag for each category */
#define $INPUTS {{ inputs.size }}
#define $OUTPUTS {{ actions.size }} /* numbers from -1 to 1, and then a score for each option */

static const struct {
    int column, categories;
    float origin, low, high;
} @readings[$OBS_SIZE] = {
{% for x in p.readings %}
    { {{ x.column }}, {{ x.categories }}, {{ x.origin|number }}, {{ x.low|number }}, {{ x.high|number }} }, /* {{ x.name|comment }} */
{% endfor %}
};

static const struct {
    int column, options, stride, mask_at, is_whole;
    float low, high;
} @elements[$ACTION_SIZE] = {
{% for x in p.elements %}
    { {{ x.column }}, {{ x.options }}, {{ x.stride }}, {{ x.mask_at }}, {{ x.is_whole|int }}, {{ x.low|number }}, {{ x.high|number }} }, /* {{ x.name|comment }} */
{% endfor %}
};
{% for name, values in p.tables.items() %}

static const float @{{ name }}[{{ values.size }}] = {
{{ values|numbers }}
};
{% endfor %}

{% include "layers.c" %}

/* Whether `x` is one of `count` whole numbers from `first` on. Any finite one will do for 0. */
static int @is_valid(float x, float first, int count)
{
    return count ? x >= first && x < first + (float)count && x == floorf(x) : @is_finite(x);
}
{% if inputs.action or sizes.corrects %}

/* A number of the action, from the environment's units to between -1 and 1. */
static float @inner(int i, float value)
{
    const float low = @elements[i].low, high = @elements[i].high;
    return @clamp((value - (low + high) / 2.0f) / ((high - low) / 2.0f), -1.0f, 1.0f);
}
{% endif %}

/* The reverse, held within the bounds. */
static float @outer(int i, float value)
{
    const float low = @elements[i].low, high = @elements[i].high;
    value = value * ((high - low) / 2.0f) + (low + high) / 2.0f;
    return @clamp(@elements[i].is_whole ? rintf(value) : value, low, high);
}
{% if inputs.action %}

/* An action as the network reads it. `code` is all zeros before. */
static void @encode_action(float *code, const float *action)
{
  {% if p.is_joint %}
    int combination = 0;
  {% endif %}
    for (int i = 0; i < $ACTION_SIZE; i++) {
        if (@elements[i].options) {
            const int option = (int)(action[i] - @elements[i].low);
  {% if p.is_joint %}
            combination += option * @elements[i].stride;
  {% else %}
            code[@elements[i].column + option] = 1.0f;
  {% endif %}
        } else if (@elements[i].low < @elements[i].high) {
            code[@elements[i].column] = @inner(i, action[i]);
        }
    }
  {% if p.is_joint %}
    code[{{ actions.continuous }} + combination] = 1.0f;
  {% endif %}
}
{% endif %}

/* The action of a step that the policy cannot take. */
static int @fall_back(const @state *state, {{ "const float *base, " if sizes.corrects }}float *action, int result)
{
{% if sizes.corrects %}
    for (int i = 0; i < $ACTION_SIZE; i++) {
        action[i] = @is_finite(base[i]) ? @clamp(base[i], @elements[i].low, @elements[i].high) : state->last_action[i];
    }
{% else %}
    @copy(action, state->last_action, $ACTION_SIZE);
{% endif %}
    return result;
}

void @reset(@state *state)
{
    state->started = 0;
    for (int i = 0; i < $ACTION_SIZE; i++) {
        state->last_action[i] = @elements[i].options ? @elements[i].low : @outer(i, 0.0f);
    }
{% for name, part in net.parts.items() if name != "started" and part.stop > part.start %}
  {% set first = {"last_readings": "@input_mean[i]", "core": "@initial_state[i]" if "initial_state" in p.tables else "0.0f"} %}
    for (int i = 0; i < {{ part.stop - part.start }}; i++) state->{{ name }}[i] = {{ first.get(name, "0.0f") }};
{% endfor %}
}

{% include "signature.c" %}

{
    float vector[$VECTOR + {{ sizes.goal }}] = {0}; /* and any goal */
    float features[{{ p.head[0] }}] = {0}; /* what it remembers, its inputs, and any goal */
    float *const inputs = features + {{ remembered }};
    float *next = inputs;
    int result = 0;

    /* Check and encode what is given. No state changes before all of it is known to be good. */
{% if sizes.has_gaps %}
    float absent[$VECTOR] = {0};
{% endif %}
    for (int i = 0; i < $OBS_SIZE; i++) {
        const float x = obs[i], origin = @readings[i].origin;
        const int column = @readings[i].column, categories = @readings[i].categories;
{% if sizes.has_gaps %}
        if (i < {{ p.goals_from }} && (
  {%- if p.nan_is_missing %}x != x{{ " || " if p.missing }}{% endif %}
  {%- for code in p.missing %}x == {{ code|number }}{{ " || " if not loop.last }}{% endfor %})) {
            for (int k = column; k < column + (categories ? categories : 1); k++) {
                vector[k] = state->last_readings[k];
                absent[k] = 1.0f;
            }
            continue;
        }
{% endif %}
        if (!@is_valid(x, origin, categories)) return {{ give_up("1 + i") }};
        if (!result && (x < @readings[i].low || x > @readings[i].high)) result = 1 + i;
        if (categories) {
            vector[column + (int)(x - origin)] = 1.0f;
        } else {
            vector[column] = x - origin;
        }
    }
{% if sizes.corrects %}
    for (int i = 0; i < $ACTION_SIZE; i++) {
        if (!@is_finite(base[i])) return {{ give_up("$OBS_SIZE + 1") }};
        vector[$VECTOR - $ACTION_SIZE + i] = base[i];
    }
{% endif %}
{% if inputs.reward %}
    if (state->started && !@is_finite(reward)) return {{ give_up("$OBS_SIZE + 1") }};
{% endif %}
{% if sizes.masked %}
    float legal[$OUTPUTS]; /* for each column of the output */
    for (int k = 0; k < $OUTPUTS; k++) legal[k] = 1.0f;
    for (int i = 0; i < $ACTION_SIZE; i++) {
        const int options = @elements[i].options;
        int any = !options;
        for (int k = 0; options && k < {{ actions.choices.size if p.is_joint else "options" }}; k++) {
            if (mask[@elements[i].mask_at + k / @elements[i].stride % options]) {
                any = 1;
            } else {
                legal[@elements[i].column + k] = 0.0f;
            }
        }
        if (!any) return {{ give_up("$OBS_SIZE + 1") }};
    }
{% endif %}

    /* The inputs, one after another. */
    @copy(next, vector, $VECTOR);
    next += $VECTOR;
{% if sizes.has_gaps %}
    @copy(state->last_readings, vector, $VECTOR);
{% endif %}
{% if inputs.difference %}
    for (int i = 0; i < $VECTOR; i++) *next++ = state->started ? vector[i] - state->prev_obs[i] : 0.0f;
    @copy(state->prev_obs, vector, $VECTOR);
{% endif %}
{% if inputs.averages %}
    for (int i = 0; i < {{ inputs.averages }} * $VECTOR; i++) {
        const float newest = vector[i % $VECTOR], older = state->started ? state->obs_averages[i] : newest;
        *next++ = state->obs_averages[i] = older + @average_rate[i] * @clamp(newest - older, -$LARGEST, $LARGEST);
    }
{% endif %}
{% for name, size in inputs.flags.items() %}
    @copy(next, {{ "absent" if name == "absent" else "legal + %d"|format(actions.continuous) }}, {{ size }});
    next += {{ size }};
{% endfor %}
{% if inputs.action %}
  {% if p.reads_applied %}
    for (int i = 0; applied && i < $ACTION_SIZE; i++) {
        if (!@is_valid(applied[i], @elements[i].low, @elements[i].options)) applied = 0;
    }
  {% endif %}
    if (state->started) @encode_action(next, {{ "applied ? applied : " if p.reads_applied }}state->last_action);
    next += $OUTPUTS;
{% endif %}
{% if inputs.reward %}
    *next++ = state->started ? reward : 0.0f;
{% endif %}
    @scale(inputs, $INPUTS, @input_mean, @input_scale, {{ inputs.scaler.squashing.tolist()|map("number")|join(", ") }});
{% if sizes.goal %}
    @copy(next, vector + $VECTOR, {{ sizes.goal }});
    @scale(next, {{ sizes.goal }}, @goal_mean, @goal_scale, {{ net.goal_scaler.squashing.tolist()|map("number")|join(", ") }});
{% endif %}
    state->started = 1;
{% if p.layers %}
  {% set wide, embedded = net.encoder.wide * inputs.size, net.encoder.embedding.out_features %}

    /* The memory. Each layer's output goes among the features, where any next layer reads it. */
    float embedded[{{ wide + embedded }}], work[{{ p.work }}], *const core = state->core;
  {% if wide %}
    @copy(embedded, inputs, $INPUTS);
  {% endif %}
    {{ dense("embedded + %d"|format(wide), embedded, "inputs", "$INPUTS", "embedding") }}
    @relu(embedded + {{ wide }}, {{ embedded }});
  {% for layer in p.layers %}
    {% set out, n = "features + %d"|format(layer.feature), layer.size %}
    {% set x = "embedded" if layer.is_first else out %}
    {% set first, second = "core + %d"|format(layer.states[0]), "core + %d"|format(layer.states[-1]) %}

    {% if layer.kind == "lru" %}
      {% if not layer.is_first %}
    @relu({{ x }}, {{ layer.inputs }});
      {% endif %}
    if (core[{{ layer.states[0] }}] != 1.0f) { /* The first step sets where the units start from. */
        @dense(work, {{ layer.units }}, {{ x }}, {{ layer.inputs }}, @{{ layer.name }}_first_weight, 0);
        for (int i = 0; i < {{ layer.units }}; i++) core[{{ layer.states[1] }} + i] += (1.0f - core[{{ layer.states[0] }}]) * work[i];
        core[{{ layer.states[0] }}] = 1.0f;
    }
    {{ dense("work", layer.units, x, layer.inputs, layer.name ~ "_feed") }}
    @lru({{ second }}, {{ layer.units }}, @{{ layer.name }}_factor, work);
    {{ dense(out, n, second, layer.units, layer.name ~ "_readout") }}
    {% else %}
      {% set gates = n * (4 if layer.kind == "lstm" else 3) %}
    {{ dense("work", gates, x, layer.inputs, layer.name ~ "_input") }}
    {{ dense("work + %d"|format(gates), gates, first, n, layer.name ~ "_state") }}
    @{{ layer.kind }}({{ first }}, {{ second ~ ", " if layer.kind == "lstm" }}{{ n }}, work, work + {{ gates }});
    @copy({{ out }}, {{ first }}, {{ n }});
    {% endif %}
  {% endfor %}
{% endif %}

    /* The head. */
{% for width in p.head[1:] %}
  {% set y = "output" if loop.last else "hidden%d"|format(loop.index0) %}
    float {{ y }}[{{ width }}];
    {{ dense(y, width, "features" if loop.first else "hidden%d"|format(loop.index0 - 1), p.head[loop.index0], "head%d"|format(loop.index0)) }}
  {% if not loop.last %}
    {% if net.model.layer_norm %}
    @layer_norm({{ y }}, {{ width }});
    {% endif %}
    @relu({{ y }}, {{ width }});
  {% endif %}
{% endfor %}

    /* The action. */
    for (int i = 0; i < $ACTION_SIZE; i++) {
        const int column = @elements[i].column, options = @elements[i].options;
        if (options) {
            int best = -1;
            for (int k = 0; k < {{ actions.choices.size if p.is_joint else "options" }}; k++) {
                if ({{ "legal[column + k] != 0.0f && (" if sizes.masked }}best < 0 || output[column + k] > output[column + best]{{ ")" if sizes.masked }}) best = k;
            }
            action[i] = @elements[i].low + (float)(best / @elements[i].stride % options);
        } else {
{% if sizes.corrects %}
            const float own = @elements[i].low < @elements[i].high ? @inner(i, base[i]) : 0.0f;
            action[i] = @outer(i, own + {{ (2 * p.layout.obs.correction)|number }} * tanhf(output[column]));
{% else %}
            action[i] = @outer(i, tanhf(output[column]));
{% endif %}
        }
    }
    @copy(state->last_action, action, $ACTION_SIZE);
    return result;
}
