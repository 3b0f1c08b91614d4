"""Writes a fake from the kernel's answers. The engine gathers those, and verifies the fake.

Every candidate is Python source, which is tried on meta tensors just as it would be written.
"""
