"""Rewrites that passes and users share."""
