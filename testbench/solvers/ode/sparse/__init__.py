"""The linear algebra of large cases."""
