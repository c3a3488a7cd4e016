"""The loops over particles. Each works on rows `first` to `last`, so threads can share them."""
