"""A real embedder for the stand-in: all-MiniLM-L6-v2, quantized, from Hugging Face."""

import functools
import math

import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

_NAME = "Xenova/all-MiniLM-L6-v2"

_tokenizer = Tokenizer.from_file(hf_hub_download(_NAME, "tokenizer.json"))
_tokenizer.no_padding()
_tokenizer.enable_truncation(256)
onnxruntime.disable_telemetry_events()
_model = onnxruntime.InferenceSession(hf_hub_download(_NAME, "onnx/model_quantized.onnx"))


@functools.lru_cache(maxsize=50_000)
def embed(text):
    tokens = _tokenizer.encode(text)
    inputs = {
        "input_ids": [tokens.ids],
        "attention_mask": [tokens.attention_mask],
        "token_type_ids": [tokens.type_ids],
    }
    mean = _model.run(None, inputs)[0][0].mean(axis=0)
    return mean / math.sqrt(mean @ mean)
