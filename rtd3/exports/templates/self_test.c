/* A test of {{ p.stem }}.c on its target, written by rtd3 {{ version }}. Call @self_test(), or
 * compile both files with -D$TEST_MAIN for a program that returns its result. */
#include "{{ p.stem }}.h"

#include <math.h>

{% include "replay.c" %}

static const @recorded @steps[{{ steps|length }}] = {
{% for step in steps %}
    { {{ step.fields[0][0]|number }}, {{ step.fields[1][0]|number }}
  {%- for field in step.fields[2:] %}, { {{ field|numbers|trim }} }{% endfor %} },
{% endfor %}
};

/* The lowest and the highest action that is right at each step. */
static const float @right[{{ steps|length }}][2][$ACTION_SIZE] = {
{% for low, high in right %}
    { { {{ low|numbers|trim }} }, { {{ high|numbers|trim }} } },
{% endfor %}
};

int @self_test(void)
{
    @state state;
    float action[$ACTION_SIZE];
    @reset(&state);
    for (int t = 0; t < {{ steps|length }}; t++) {
        @replay(&state, &@steps[t], action);
        for (int i = 0; i < $ACTION_SIZE; i++) {
            if (!(action[i] >= @right[t][0][i] && action[i] <= @right[t][1][i])) return 1 + t;
        }
    }
    return 0;
}

#ifdef $TEST_MAIN
int main(void)
{
    return @self_test();
}
#endif
