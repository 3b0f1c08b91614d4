"""Takes examples from a running program.

`startup`, `session`, `spool` and `examples` do not import PyTorch.
"""
