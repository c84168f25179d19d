"""Transitions on the training device, and the blocks that are drawn from them."""
