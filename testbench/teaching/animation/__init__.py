"""Animations for slides: runs side by side, as a GIF or an MP4."""
