"""Is this numerical solution right, and what did it cost?"""
