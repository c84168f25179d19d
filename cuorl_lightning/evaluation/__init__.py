"""Judging policies: rollouts, fitted Q evaluation and the secretary rule. Nothing here knows about Lightning."""
