"""Takes examples from where they already are: a running program, or PyTorch's OpInfo database.

`startup`, `session`, `spool`, `examples` and `pytest_hooks` do not import PyTorch.
"""
