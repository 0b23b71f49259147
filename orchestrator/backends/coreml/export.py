from typing import Any

import coremltools
import torch
from coremltools.optimize.torch.quantization.quantization_config import LinearQuantizerConfig
from executorch.backends.apple.coreml.compiler import CoreMLBackend
from executorch.backends.apple.coreml.partition import CoreMLPartitioner
from executorch.backends.apple.coreml.quantizer import CoreMLQuantizer

from orchestrator.backends.exporting import Exporter


class CoreMLExporter(Exporter):
    converts_to_fp16 = True

    def partitioners(self) -> list[Any]:
        precision = coremltools.precision.FLOAT16 if self.half else coremltools.precision.FLOAT32
        specs = CoreMLBackend.generate_compile_specs(
            compute_precision=precision, minimum_deployment_target=coremltools.target.iOS17
        )
        return [CoreMLPartitioner(compile_specs=specs)]

    def int8_quantizer(self, graph: Any, for_transformer: bool) -> tuple[Any, str]:
        scheme = {
            "quantization_scheme": "symmetric",
            "activation_dtype": torch.quint8,
            "weight_dtype": torch.qint8,
            "weight_per_channel": True,
        }
        return CoreMLQuantizer(LinearQuantizerConfig.from_dict({"global_config": scheme})), "static"


EXPORTER = CoreMLExporter
