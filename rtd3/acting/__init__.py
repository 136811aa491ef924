"""The policy, single and batched; exploration; and the sources of steps."""
