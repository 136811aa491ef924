/* Replays the steps in the first file, and writes each one's result and action to the second. */
#include "{{ p.stem }}.h"

#include <stdio.h>

{% include "replay.c" %}

int main(int count, char **names)
{
    FILE *in = count == 3 ? fopen(names[1], "rb") : 0, *out = in ? fopen(names[2], "wb") : 0;
    @state state;
    @recorded step;
    float answer[1 + $ACTION_SIZE];
    if (!out) return 1;
    @reset(&state);
    while (fread(&step, sizeof step, 1, in)) {
        answer[0] = (float)@replay(&state, &step, answer + 1);
        fwrite(answer, sizeof answer, 1, out);
    }
    return fclose(in) | fclose(out);
}
