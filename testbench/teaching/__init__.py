"""Teaching material: the lessons, the handout, animations, and pictures of single runs."""
