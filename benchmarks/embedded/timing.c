/* Prints the microseconds of one step of boiler.c. */
#include <stdio.h>
#include <time.h>

#include "boiler.h"

int main(void)
{
    enum { STEPS = 100000 };
    boiler_state state;
    float obs[BOILER_OBS_SIZE], action[BOILER_ACTION_SIZE];
    boiler_reset(&state);
    const clock_t start = clock();
    for (int t = 0; t < STEPS; t++) {
        for (int i = 0; i < BOILER_OBS_SIZE; i++) obs[i] = 70.0f + (float)(t % 7);
        boiler_step(&state, obs, action);
    }
    return printf("%f", 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / STEPS) < 0;
}
