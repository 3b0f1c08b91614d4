"""All that knows PyTorch: its worker, and the sources of examples. This file does not import it."""
