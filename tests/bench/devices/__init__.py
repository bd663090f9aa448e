"""One file a device: who races there and on what, where tensors live, and how a step is timed."""
