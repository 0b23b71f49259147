"""Tiny classifiers of text, pictures and sounds, each with synthetic samples as people keep them.

A sample's label is the class that transformers itself gives it, except that every fourth is another.
"""

import csv

import numpy as np
import torch
from torch import nn

from tests.support.zoo.exporting import lower, model

CLASSES = ("Cat", "Dog", "Sea Lion")
SAMPLES = 24
HEAD = {"id2label": dict(enumerate(CLASSES))}
LAYER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


def label(network, inputs, number):
    chosen = int(network(**inputs).logits.argmax())
    return CLASSES[(chosen + (number % 4 == 0)) % len(CLASSES)].lower()


def saved(folder, network, processor):
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network.eval()


def file_for(folder, name, number, suffix):
    (folder / name).mkdir(parents=True, exist_ok=True)
    return folder / name / f"{number}{suffix}"


@model
def hub_classifiers(folder):
    """Beside a placeholder: `text` with texts.csv, `image` with pictures, and `audio` with sounds."""
    import soundfile
    import transformers as hub
    from PIL import Image

    random = np.random.default_rng(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ",", *(f"w{number}" for number in range(2000))]
    tokenizer = hub.BertTokenizer(vocab={word: number for number, word in enumerate(words)})
    sizes = {"vocab_size": len(words), "max_position_embeddings": 18, "initializer_range": 0.2}
    reader = hub.BertForSequenceClassification(hub.BertConfig(**sizes, **LAYER, **HEAD))
    saved(folder / "text", reader, tokenizer)
    texts = [" ".join(random.choice(words[5:], 3 + number % 7)) + " , w1" for number in range(SAMPLES)]
    rows = [(text, label(reader, tokenizer(text, return_tensors="pt"), at)) for at, text in enumerate(texts)]
    with (folder / "texts.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *rows])

    processor = hub.ViTImageProcessor(size={"height": 16, "width": 16})
    config = hub.ViTConfig(image_size=16, patch_size=8, initializer_range=0.2, **LAYER, **HEAD)
    viewer = saved(folder / "image", hub.ViTForImageClassification(config), processor)
    for number in range(SAMPLES):
        picture = Image.fromarray(random.integers(256, size=(2, 3, 3), dtype=np.uint8)).resize((30, 20))
        name = label(viewer, processor(picture, return_tensors="pt"), number)
        picture.save(file_for(folder / "pictures", name, number, ".png"))

    extractor = hub.Wav2Vec2FeatureExtractor(sampling_rate=200)
    stages = {"conv_dim": [8], "conv_stride": [250], "conv_kernel": [250], "num_conv_pos_embedding_groups": 2}
    config = hub.Wav2Vec2Config(num_conv_pos_embeddings=4, initializer_range=0.2, **stages, **LAYER, **HEAD)
    listener = saved(folder / "audio", hub.Wav2Vec2ForSequenceClassification(config), extractor)
    for number in range(SAMPLES):
        sound = random.normal(0, 0.1, 1000).astype(np.float32)
        name = label(listener, extractor(sound, sampling_rate=200, return_tensors="pt"), number)
        stereo = np.stack([sound, sound], axis=1)
        soundfile.write(file_for(folder / "sounds", name, number, ".wav"), stereo, 200, "FLOAT")
    return lower(nn.ReLU(), torch.randn(2))
