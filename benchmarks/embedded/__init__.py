"""The exported C file: against the policy, on a Cortex-M4F, and its speed."""
