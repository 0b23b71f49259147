"""Tiny random checkpoints of the classes that people bring from the Hub, and their processors."""

import json

import numpy as np
import torch
from torch import nn

from tests.support.zoo.exporting import lower, model

LAYER = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
STACKS = {
    "d_model": 16,
    **{
        f"{stack}_{key}": size
        for stack in ("encoder", "decoder")
        for key, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 32))
    },
}
TOKENS = {
    "vocab_size": 50,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "decoder_start_token_id": 1,
}


@model
def hub_kinds(folder):
    """Beside a placeholder, a folder for each kind."""
    import transformers as hub

    def save(name, network, **processor):
        network.save_pretrained(folder / name)
        if processor:
            (folder / name / "preprocessor_config.json").write_text(json.dumps(processor))

    crop = {"size": {"shortest_edge": 36}, "crop_size": {"height": 28, "width": 28}}
    backbone = hub.Dinov2Model(hub.Dinov2Config(image_size=70, **LAYER))
    save("backbone", backbone, image_processor_type="BitImageProcessor", **crop)

    stem = hub.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic")
    detector = hub.DetrForObjectDetection(hub.DetrConfig(backbone_config=stem, num_queries=3, **STACKS))
    save(
        "detector",
        detector,
        image_processor_type="DetrImageProcessor",
        size={"shortest_edge": 24, "longest_edge": 40},
    )

    stages = {"conv_dim": [8], "conv_stride": [50], "conv_kernel": [50], "num_conv_pos_embedding_groups": 2}
    listener = hub.Wav2Vec2ForCTC(hub.Wav2Vec2Config(num_conv_pos_embeddings=4, **stages, **LAYER))
    save("wav2vec2", listener, feature_extractor_type="Wav2Vec2FeatureExtractor", sampling_rate=200)

    lengths = {"max_source_positions": 50, "max_target_positions": 16, "begin_suppress_tokens": None}
    whisper = hub.WhisperForConditionalGeneration(
        hub.WhisperConfig(init_std=0.5, **lengths, **STACKS, **TOKENS)
    )
    save("whisper", whisper, feature_extractor_type="WhisperFeatureExtractor", chunk_length=1)

    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    save("t5", hub.T5ForConditionalGeneration(hub.T5Config(**sizes, **TOKENS)))

    # Its configuration promises a head that its weights lack.
    headless = hub.ResNetModel(stem)
    save("headless", headless)
    headless.config.architectures = ["ResNetForImageClassification"]
    headless.config.save_pretrained(folder / "headless")

    text = LAYER | {"vocab_size": 4000, "max_position_embeddings": 12, "bos_token_id": 1, "pad_token_id": 0}
    towers = {
        "text_config": text | {"eos_token_id": 9},
        "vision_config": LAYER | {"image_size": 28, "patch_size": 14},
    }
    save("clip", hub.CLIPModel(hub.CLIPConfig(projection_dim=8, **towers)))
    save("siglip", hub.SiglipModel(hub.SiglipConfig(**towers)))
    save("chinese_clip", hub.ChineseCLIPModel(hub.ChineseCLIPConfig(projection_dim=8, **towers)))
    save("marian", hub.MarianMTModel(hub.MarianConfig(**STACKS, **TOKENS)))
    hub.PatchTSTConfig(architectures=["PatchTSTModel"]).save_pretrained(folder / "series")

    # The later samples are far larger than a function's example, and than the first sample.
    samples = np.random.default_rng(0).normal(size=(6, 64)) * np.array([[1], [1], [9], [9], [9], [9]])
    np.savez(folder / "samples.npz", input=samples.astype(np.float32))
    return lower(nn.ReLU(), torch.randn(2))
