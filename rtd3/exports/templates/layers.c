{% set kinds = p.layers|map(attribute="kind")|list %}
static float @clamp(float x, float low, float high)
{
    return x < low ? low : x > high ? high : x;
}

static int @is_finite(float x)
{
    return fabsf(x) <= $LARGEST;
}

static void @copy(float *to, const float *from, int n)
{
    for (int i = 0; i < n; i++) to[i] = from[i];
}

/* In deviations from the mean. Beyond `linear` of those, it grows as a logarithm. */
static void @scale(float *x, int n, const float *mean, const float *scale, float linear, float tail)
{
    for (int i = 0; i < n; i++) {
        const float z = (x[i] - mean[i]) * scale[i], within = @clamp(z, -linear, linear);
        x[i] = z == within ? z : within + tail * asinhf(@clamp(z - within, -1e18f, 1e18f));
    }
}

/* y = x W + bias. Sixteen sums at a time stay in registers. */
static void @dense(float *y, int outputs, const float *x, int inputs, const float *weight, const float *bias)
{
    int j = 0;
    for (; j + 16 <= outputs; j += 16) {
        float a[4] = {0}, b[4] = {0}, c[4] = {0}, d[4] = {0};
        for (int i = 0; i < inputs; i++) {
            const float *w = weight + (long)i * outputs + j, value = x[i];
            for (int k = 0; k < 4; k++) {
                a[k] += value * w[k];
                b[k] += value * w[k + 4];
                c[k] += value * w[k + 8];
                d[k] += value * w[k + 12];
            }
        }
        for (int k = 0; k < 4; k++) {
            y[j + k] = a[k];
            y[j + k + 4] = b[k];
            y[j + k + 8] = c[k];
            y[j + k + 12] = d[k];
        }
    }
    for (; j < outputs; j++) {
        float sum = 0.0f;
        for (int i = 0; i < inputs; i++) sum += x[i] * weight[(long)i * outputs + j];
        y[j] = sum;
    }
    for (j = 0; bias && j < outputs; j++) y[j] += bias[j];
}
{% if p.layers or p.head|length > 2 %}

static void @relu(float *x, int n)
{
    for (int i = 0; i < n; i++) x[i] = x[i] > 0.0f ? x[i] : 0.0f;
}
{% endif %}
{% if p.net.model.layer_norm and p.head|length > 2 %}

static void @layer_norm(float *x, int n)
{
    float mean = 0.0f, squares = 0.0f;
    for (int i = 0; i < n; i++) mean += x[i];
    mean /= (float)n;
    for (int i = 0; i < n; i++) squares += (x[i] - mean) * (x[i] - mean);
    const float factor = 1.0f / sqrtf(squares / (float)n + 1e-5f);
    for (int i = 0; i < n; i++) x[i] = (x[i] - mean) * factor;
}
{% endif %}
{% if "lstm" in kinds or "gru" in kinds %}

static float @sigmoid(float x)
{
    return 1.0f / (1.0f + expf(x > -80.0f ? -x : 80.0f));
}
{% endif %}
{% if "lstm" in kinds %}

/* `x` and `s` are what the input and the state add to the gates: in, forget, new, out. */
static void @lstm(float *h, float *c, int n, const float *x, const float *s)
{
    for (int i = 0; i < n; i++) {
        const float kept = @sigmoid(x[n + i] + s[n + i]) * c[i];
        c[i] = kept + @sigmoid(x[i] + s[i]) * tanhf(x[2 * n + i] + s[2 * n + i]);
        h[i] = @sigmoid(x[3 * n + i] + s[3 * n + i]) * tanhf(c[i]);
    }
}
{% endif %}
{% if "gru" in kinds %}

/* `x` and `s` are what the input and the state add to the gates: reset, update, new. */
static void @gru(float *h, int n, const float *x, const float *s)
{
    for (int i = 0; i < n; i++) {
        const float fresh = tanhf(x[2 * n + i] + @sigmoid(x[i] + s[i]) * s[2 * n + i]);
        h[i] = fresh + @sigmoid(x[n + i] + s[n + i]) * (h[i] - fresh);
    }
}
{% endif %}
{% if "lru" in kinds %}

/* Pairs of units are complex numbers, which turn and fade, and take in what they are fed. */
static void @lru(float *units, int n, const float *factor, const float *fed)
{
    for (int i = 0; i < n; i += 2) {
        const float real = units[i], imaginary = units[i + 1];
        units[i] = factor[i] * real - factor[i + 1] * imaginary + fed[i];
        units[i + 1] = factor[i + 1] * real + factor[i] * imaginary + fed[i + 1];
    }
}
{% endif %}
