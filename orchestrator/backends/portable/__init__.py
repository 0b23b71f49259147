"""No delegate: every operator runs on ExecuTorch's own CPU kernels."""

from orchestrator.backends.interface import Backend


class Portable(Backend):
    name = "portable"
    title = "CPU kernels"
    kept_precisions = ("fp32",)


BACKEND = Portable()
