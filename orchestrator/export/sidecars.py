"""The files that stand beside a `.pte`."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.formats.origins import origins_path

MODEL = "model.pte"  # its name inside a cache entry
DECODER_LOGITS = "decoder_logits"  # among the outputs of an encoder-decoder: those after its prompt


@dataclass(frozen=True)
class Sidecars:
    model: Path

    @property
    def etrecord(self) -> Path:
        return self.model.with_suffix(".etrecord")

    @property
    def origins(self) -> Path:
        return origins_path(self.model)

    @property
    def inputs(self) -> Path:
        return self.model.with_suffix(".inputs.npz")

    @property
    def outputs(self) -> Path:
        return self.model.with_suffix(".outputs.npz")

    @property
    def examples(self) -> Path:
        """Further inputs and outputs, where a model has several towers or lengths."""
        return self.model.with_suffix(".examples.npz")

    @property
    def tokenizer(self) -> Path:
        """Only a language model has one."""
        return self.model.with_suffix(".tokenizer.json")

    @property
    def metadata(self) -> Path:
        return self.model.with_suffix(".export.json")

    @property
    def log(self) -> Path:
        return self.model.with_suffix(".export.log")

    @property
    def files(self) -> tuple[Path, ...]:
        """In the order of writing: the metadata, first, names the one model that the rest belong to."""
        return (
            self.metadata,
            self.inputs,
            self.outputs,
            self.examples,
            self.tokenizer,
            self.origins,
            self.etrecord,
            self.log,
            self.model,
        )
