"""Whether to trust a policy: trying it on new episodes, and saying what the evidence shows."""
