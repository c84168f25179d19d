"""Behaviour policies, and the datasets made by rolling them out."""
