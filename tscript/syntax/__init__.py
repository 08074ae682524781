"""Text to syntax trees, by the grammar in `grammar.lark`."""
