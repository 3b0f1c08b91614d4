"""Takes examples from a running program.

`startup`, `session`, `spool`, `examples` and `pytest_hooks` do not import PyTorch.
"""
