"""Every sentence about a finding, made from a reason and its facts.

There is a module for each topic. Each function takes the facts as typed arguments and returns whole
sentences. The code that finds something out passes the facts here, and writes no words of its own.
"""
