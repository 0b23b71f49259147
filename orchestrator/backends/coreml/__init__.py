"""Core ML, which chooses among an Apple chip's processors by itself."""

from orchestrator.backends.interface import Backend


class CoreML(Backend):
    name = "coreml"
    id = "CoreMLBackend"
    title = "Core ML"
    processor = "Neural Engine or GPU"


BACKEND = CoreML()
