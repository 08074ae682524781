"""Syntax trees to IR. Nothing here runs Python from a script."""
