"""The passes that make plain loops fast. They run only with `optimize`, and keep every dependence."""
