"""Tiny encoders of each family, with random weights."""

import json

import pytest

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
CONVOLUTIONS = {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 2}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "we", "laugh", "cried", "all", "night", "and", "sing"]
OWN_CODE = """
from pathlib import Path
from transformers import HubertConfig, HubertModel

Path({flag!r}).touch()


class OwnConfig(HubertConfig):
    model_type = "own"


class OwnModel(HubertModel):
    config_class = OwnConfig
"""


def _parts(family):
    import transformers as t

    if family == "whisper":
        sizes = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 8}
        heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
        return t.WhisperForConditionalGeneration(t.WhisperConfig(**sizes, **heads)), t.WhisperFeatureExtractor()
    if family == "ast":
        return t.ASTForAudioClassification(t.ASTConfig(**SMALL)), t.ASTFeatureExtractor()
    if family == "clap":
        audio = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "depths": [1] * 4, "num_attention_heads": [1] * 4}
        config = t.ClapConfig(text_config=SMALL | {"vocab_size": 9}, audio_config=audio, projection_dim=32)
        return t.ClapModel(config), t.ClapFeatureExtractor(truncation="rand_trunc")
    if family == "wav2vec2":
        return t.Wav2Vec2ForCTC(t.Wav2Vec2Config(**SMALL, **CONVOLUTIONS)), t.Wav2Vec2FeatureExtractor()
    if family == "bert":
        tokenizer = t.BertTokenizer(vocab={word: number for number, word in enumerate(WORDS)}, model_max_length=10)
        return t.BertModel(t.BertConfig(**SMALL, vocab_size=len(WORDS))), tokenizer
    processor = t.Wav2Vec2FeatureExtractor(sampling_rate=24000, return_attention_mask=True)
    return t.HubertModel(t.HubertConfig(**SMALL, **CONVOLUTIONS)), processor


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a family's model, the model and its processor. `own` and `mert` name code of their own."""
    pytest.importorskip("transformers")
    import torch

    root, made = tmp_path_factory.mktemp("encoders"), {}

    def make(family):
        if family not in made:
            torch.manual_seed(0)
            folder, (model, processor) = root / family, _parts(family)
            model.save_pretrained(folder)
            processor.save_pretrained(folder)
            if family in ("own", "mert"):
                config = json.loads((folder / "config.json").read_text())
                config["model_type"] = {"own": "own", "mert": "mert_model"}[family]
                config["auto_map"] = {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}
                (folder / "config.json").write_text(json.dumps(config))
                (folder / "own.py").write_text(OWN_CODE.format(flag=str(root / f"{family}.ran")))
            made[family] = folder, model.eval(), processor
        return made[family]

    return make


@pytest.fixture
def embeddings():
    """A table's encoder columns as an array, with NaN for nulls."""
    import re

    import numpy as np

    def of(table):
        names = [name for name in table.column_names if re.search(r"_(emb|layer\d+)_\d{3}$", name)]
        return np.array([table[name].to_pylist() for name in names], dtype=float).T

    return of


@pytest.fixture
def clips(tmp_path):
    """Writes noisy tones of the given seconds to a folder, and returns the folder and their samples."""
    import numpy as np
    import soundfile

    def write(*seconds, rate=16000):
        (tmp_path / "clips").mkdir()
        rng, sounds = np.random.default_rng(0), []
        for number, length in enumerate(seconds):
            time = np.arange(round(length * rate)) / rate
            tone = np.sin(2 * np.pi * (200 + 50 * number + 20 * time) * time)
            sounds.append((0.3 * tone + 0.05 * rng.standard_normal(len(time))).astype(np.float32))
            soundfile.write(tmp_path / f"clips/{number:02}.wav", sounds[-1], rate, "FLOAT")
        return tmp_path / "clips", sounds

    return write
