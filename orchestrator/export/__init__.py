"""From a PyTorch model to a `.pte`. Only `worker` imports torch, in a process of its own."""
