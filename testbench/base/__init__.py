"""This package holds what every other layer needs: errors, files, the cache and compilation."""
