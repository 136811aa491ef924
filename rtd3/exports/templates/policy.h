{% set net, actions = p.net, p.layout.actions %}
/* A control policy, written by rtd3 {{ version }}.
 *
 *     @state state;
 *     @reset(&state);            at each episode's start
 *     @step(&state, obs, ...);   at each step, at the pace that it was trained for
 *
 * It allocates nothing and changes no global, so each state may serve a plant of its own.
 */
#ifndef $H
#define $H

#ifdef __cplusplus
extern "C" {
#endif

/* The readings, in the environment's own units.
 *
{% for x in p.readings %}
 *   obs[{{ loop.index0 }}]
  {%- if x.name != "obs[%d]"|format(loop.index0) %} is {{ x.name|comment }}{% endif %}
  {%- if x.categories %}: a whole number from {{ x.origin }} to {{ x.origin + x.categories - 1 }}
  {%- elif x.seen %}: {{ "%.6g to %.6g in training, unfamiliar outside %.6g to %.6g"|format(x.seen[0], x.seen[1], x.low, x.high) }}
  {%- endif %}

{% endfor %}
{% if p.layout.obs.has_gaps %}
 *
 * These values mean that there is no reading: {{ p.layout.obs.missing|join(", ")|comment }}
{% endif %}
{% if not p.has_ranges %}
 *
 * Its checkpoint has no ranges, so no finite reading counts as unfamiliar.
{% endif %}
 */
#define $OBS_SIZE {{ p.readings|length }}

/* The action, in the environment's own units.
 *
{% for x in p.elements %}
 *   action[{{ loop.index0 }}]
  {%- if x.name != "action[%d]"|format(loop.index0) %} is {{ x.name|comment }}{% endif %}: {{ "a whole number " if x.is_whole }}from {{ "%.9g to %.9g"|format(x.low, x.high) }}
  {%- if x.options and net.sizes.masked %}; its options begin at mask[{{ x.mask_at }}]{% endif %}

{% endfor %}
 */
#define $ACTION_SIZE {{ p.elements|length }}
{% if net.sizes.masked %}
#define $MASK_SIZE {{ actions.apart.choices.size }}
{% endif %}

/* All that the policy remembers. It may be copied, stored and restored. */
typedef struct {
    int started;
    float last_action[$ACTION_SIZE];
{% for name, part in net.parts.items() if name != "started" and part.stop > part.start %}
    float {{ name }}[{{ part.stop - part.start }}];
{% endfor %}
} @state;

void @reset(@state *state);

/* Writes the action for these readings.
 *
{% if net.sizes.masked %}
 *   mask     not 0 for each option that is legal
{% endif %}
{% if net.inputs.reward %}
 *   reward   the one that came with these readings; any number at an episode's first step
{% endif %}
{% if net.sizes.corrects %}
 *   base     your controller's action, which it moves by at most {{ "%g"|format(p.layout.obs.correction) }} of each range
{% endif %}
{% if p.reads_applied %}
 *   applied  what the last action became, or a null pointer if it was carried out as it was
{% endif %}
 * It returns 0, or 1 plus the index of the first unfamiliar reading: then the action is a guess,
 * and your own controller should act. A reading that is NaN, infinite or no category is reported
 * before any other. Such a step changes no state, and {{ "gives the base if finite" if net.sizes.corrects else "repeats the last action" }}. The same holds,
 * with the result $OBS_SIZE + 1, for a further argument that is not finite or allows no option.
 */
{% include "signature.c" %};

/* In {{ p.stem }}_test.c. It returns 0, or the number of the first recorded step that goes wrong. */
int @self_test(void);

#ifdef __cplusplus
}
#endif

#endif
