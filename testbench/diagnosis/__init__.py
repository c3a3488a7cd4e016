"""Finding out which method a user's solver is, and naming its fault."""
