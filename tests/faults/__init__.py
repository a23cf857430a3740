"""Inputs that nn once got wrong, each a sample of its kind."""
