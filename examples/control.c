/* The exported policy corrects the PI controller, which acts alone while a reading is unfamiliar. */
#include <math.h>
#include <stdio.h>

#include "tank.h"

int main(void)
{
    float error = 2, load = 7, pipe[4] = {7, 7, 7, 7}; /* the tank, as in heater.py */
    float integral = 5, trusted = error, total = 0;
    tank_state state;
    tank_reset(&state);
    for (int t = 0; t < 100; t++) {
        const float obs[TANK_OBS_SIZE] = {t >= 60 && t < 63 ? -9999 : error};
        if (fabsf(obs[0]) < 100) trusted = obs[0];
        integral = fminf(fmaxf(integral - 0.07f * trusted, 0), 10);
        const float pi[TANK_ACTION_SIZE] = {fminf(fmaxf(integral - 0.8f * trusted, 0), 10)};

        float kw[TANK_ACTION_SIZE];
        if (tank_step(&state, obs, kw, pi)) {
            printf("Step %d: the reading %g is unfamiliar, so the PI acts alone.\n", t, obs[0]);
            kw[0] = pi[0];
            tank_reset(&state);
        }

        error = 0.95f * error + 0.2f * (pipe[t % 4] - load);
        pipe[t % 4] = kw[0];
        total += fabsf(error);
    }
    printf("In C: off by %.3f degrees\n", total / 100);
    return 0;
}
